# A tan job. `tan run JOB.yaml` retrains and then scores; `tan serve JOB.yaml` does so on schedule.
# The keys under train and score are the flags of `tan train` and `tan score`, with _ for -.
# Relative paths start from this file's folder.

model: {model}
# timezone: Europe/London   # of the schedules; UTC by default
# notify: slack-webhook/ops # a Prefect notification block, told of each failed run
# audit_tables: {{database: audit.duckdb}}  # the counts and checks of each promoted version
# dask: 2                   # local workers, or a scheduler's address

train:
{train}
{train_hints}

score:
{score}
{score_hints}
