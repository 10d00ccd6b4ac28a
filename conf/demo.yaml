# The job that `make demo` runs, on a generated DuckDB warehouse.
name: churn
model: model

train:
  source: warehouse.duckdb
  table: history
  partition_by: month       # each month's counts are cached
  target: churned
  key: customer_id
  exclude: month
  min_auc: 0.7              # checked on a tenth of the customers, which no version trains on
  report: report.html

score:
  source: warehouse.duckdb
  table: active
  partition_by: day
  out: scores
  reasons: 2
  toward: "yes"
