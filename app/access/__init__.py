"""The routes of doors and webhooks."""
