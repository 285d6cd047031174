"""Prefect flows. No other folder imports Prefect."""
