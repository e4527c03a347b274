#!/usr/bin/env bash
# A team's MLflow server: runs and the registry in a database, models and reports served from a folder.
# See docs/mlflow.md. It has no login of its own, so it listens on loopback: reach it through SSH or a proxy.
set -euo pipefail

: "${MLFLOW_BACKEND_STORE_URI:?set it to the database, such as postgresql+psycopg2://mlflow@localhost/mlflow}"
: "${MLFLOW_ARTIFACTS_DESTINATION:?set it to the folder for models and reports}"
export MLFLOW_DISABLE_TELEMETRY=true MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false

exec mlflow server --serve-artifacts --host 127.0.0.1 --port "${MLFLOW_PORT:-5000}" "$@"
