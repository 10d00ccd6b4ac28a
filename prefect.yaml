# Deployments for Prefect workers: `prefect deploy --all`, then `prefect worker start --pool tan`.
# The worker needs tan installed, and the job file at the path given here.
name: tan
pull: []  # or workers would look for the code in the folder that this was deployed from

definitions:
  common: &common
    parameters:
      job_file: /etc/tan/job.yaml
    work_pool:
      name: tan
    concurrency_limit:
      limit: 1
      collision_strategy: CANCEL_NEW

deployments:
  - <<: *common
    name: weekly
    entrypoint: tan_pipelines.flows.train_flow
    schedules:
      - cron: "0 2 * * 0"
        timezone: UTC

  - <<: *common
    name: nightly
    entrypoint: tan_pipelines.flows.score_flow
    schedules:
      - cron: "0 4 * * *"
        timezone: UTC
