"""Tells other systems what happened at a door: webhooks and MQTT."""
