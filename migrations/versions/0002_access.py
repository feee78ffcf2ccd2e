"""Doors, webhooks and their deliveries."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

Name = sa.String().with_variant(sa.String(collation="C"), "postgresql")
Serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "doors",
        sa.Column("id", Name, nullable=False),
        sa.Column("gallery", Name, nullable=False),
        sa.Column("groups", sa.JSON, nullable=False),
        sa.Column("false_accept_rate", sa.Double, nullable=False),
        sa.Column("require_card", sa.Boolean, nullable=False),
        sa.Column("shut", sa.Boolean, nullable=False),
        sa.Column("misses", sa.Integer, nullable=False),
        sa.Column("missed_at", sa.DateTime, nullable=True),
        sa.PrimaryKeyConstraint("id", name="pk_doors"),
        sa.ForeignKeyConstraint(["gallery"], ["galleries.id"], name="fk_doors_gallery", ondelete="CASCADE"),
    )
    op.create_table(
        "webhooks",
        sa.Column("id", Name, nullable=False),
        sa.Column("url", sa.LargeBinary, nullable=False),
        sa.Column("secret", sa.LargeBinary, nullable=False),
        sa.Column("types", sa.JSON, nullable=False),
        sa.Column("doors", sa.JSON, nullable=True),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_webhooks"),
    )
    op.create_table(
        "deliveries",
        sa.Column("key", Serial, nullable=False),
        sa.Column("id", Name, nullable=False),
        sa.Column("webhook", Name, nullable=False),
        sa.Column("type", Name, nullable=False),
        sa.Column("event_id", sa.BigInteger, nullable=True),
        sa.Column("status", Name, nullable=False),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("response_status", sa.Integer, nullable=True),
        sa.Column("error", sa.Text, nullable=True),
        sa.Column("next_attempt_at", sa.DateTime, nullable=True),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.PrimaryKeyConstraint("key", name="pk_deliveries"),
        sa.ForeignKeyConstraint(
            ["webhook"], ["webhooks.id"], name="fk_deliveries_webhook", ondelete="CASCADE"
        ),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_deliveries_created_at", "deliveries", ["created_at"])
    op.create_index("ix_deliveries_next_attempt_at", "deliveries", ["next_attempt_at"])
    op.create_index("ix_deliveries_webhook_key", "deliveries", ["webhook", "key"])
