"""What MLflow is told: runs and registered models."""
