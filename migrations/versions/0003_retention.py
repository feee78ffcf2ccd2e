"""A gallery's retention period."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("galleries", sa.Column("retention_days", sa.Integer, nullable=True))
