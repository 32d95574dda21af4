"""The operator's page, its health endpoint and its metrics."""
