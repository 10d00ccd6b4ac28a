# Weekly retraining from PostgreSQL and nightly scoring back into it, with models on S3.
# WAREHOUSE_URL is read from the environment; ${block:NAME} would read a Prefect Secret block.
name: churn
model: s3://models/churn
timezone: Europe/London
audit_tables:               # each promoted version's counts, probabilities and checks
  database: ${WAREHOUSE_URL}
  schema: churn_audit

train:
  schedule: "0 2 * * 0"
  source: ${WAREHOUSE_URL}
  table: analytics.churn_history
  partition_by: snapshot_date
  last_days: 365
  half_life: 120            # in partitions, which here are days
  target: churned
  key: customer_id
  exclude: snapshot_date
  categorical: postcode
  column_bins:
    age: {edges: [25, 65], labels: [young, adult, senior]}
  min_rows: 100000
  min_auc: 0.75
  max_regression: 0.005
  keep_versions: 20

score:
  schedule: "0 4 * * *"
  source: ${WAREHOUSE_URL}
  table: analytics.active_customers
  partition_by: snapshot_date
  last_days: 7
  out: ${WAREHOUSE_URL}
  out_table: analytics.churn_scores
  reasons: 3
  max_psi: 0.25
