# A nightly build on a Prefect work pool. docs/scheduling.md explains it.
#
#   prefect work-pool create corrigo --type process
#   CORRIGO_RECIPE=/srv/data/recipe.yaml CORRIGO_CORPUS=s3://bucket/math prefect deploy --all
#   prefect worker start --pool corrigo
#
# Corrigo must be installed where the worker runs. Keys belong in the worker's environment.
name: corrigo

pull:
  - prefect.deployments.steps.set_working_directory:
      directory: "."

deployments:
  - name: nightly
    entrypoint: corrigo.flows.scheduled.scheduled_build
    parameters:
      recipe: "{{ $CORRIGO_RECIPE }}"
      corpus: "{{ $CORRIGO_CORPUS }}"
      train: false
    schedules:
      - cron: "0 2 * * *"
        timezone: UTC
    concurrency_limit:
      limit: 1
      collision_strategy: CANCEL_NEW
    work_pool:
      name: corrigo
      job_variables:
        env:
          DO_NOT_TRACK: "1"
