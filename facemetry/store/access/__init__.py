"""Doors, the attempts made at them, and the outbox of webhooks. No table here names a subject."""
