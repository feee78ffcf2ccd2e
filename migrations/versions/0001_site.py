"""Galleries, subjects, scans, keys, jobs and the audit log."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

Name = sa.String().with_variant(sa.String(collation="C"), "postgresql")
Serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "api_keys",
        sa.Column("id", Name, nullable=False),
        sa.Column("digest", sa.LargeBinary, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("role", Name, nullable=False),
        sa.Column("galleries", sa.JSON, nullable=True),
        sa.Column("doors", sa.JSON, nullable=True),
        sa.Column("rate_limit", sa.Integer, nullable=True),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_api_keys"),
        sa.UniqueConstraint("digest", name="uq_api_keys_digest"),
    )
    op.create_table(
        "events",
        sa.Column("id", Serial, nullable=False),
        sa.Column("timestamp", sa.DateTime, nullable=False),
        sa.Column("type", Name, nullable=False),
        sa.Column("actor", Name, nullable=False),
        sa.Column("gallery", Name, nullable=True),
        sa.Column("subject_id", Name, nullable=True),
        sa.Column("door", Name, nullable=True),
        sa.Column("data", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_events"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_events_door_id", "events", ["door", "id"])
    op.create_index("ix_events_subject_id_id", "events", ["subject_id", "id"])
    op.create_index("ix_events_timestamp", "events", ["timestamp"])
    op.create_index("ix_events_type_id", "events", ["type", "id"])
    op.create_table(
        "galleries",
        sa.Column("id", Name, nullable=False),
        sa.Column("false_accept_rate", sa.Double, nullable=False),
        sa.Column("caution", sa.Double, nullable=False),
        sa.Column("require_consent", sa.Boolean, nullable=False),
        sa.Column("model", Name, nullable=False),
        sa.Column("rebuilt_to", sa.BigInteger, nullable=True),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_galleries"),
    )
    op.create_table(
        "jobs",
        sa.Column("id", Name, nullable=False),
        sa.Column("kind", Name, nullable=False),
        sa.Column("status", Name, nullable=False),
        sa.Column("priority", sa.Integer, nullable=False),
        sa.Column("actor", Name, nullable=False),
        sa.Column("gallery", Name, nullable=True),
        sa.Column("subject_id", Name, nullable=True),
        sa.Column("options", sa.JSON, nullable=False),
        sa.Column("size", sa.BigInteger, nullable=False),
        sa.Column("seconds", sa.Double, nullable=False),
        sa.Column("durable", sa.Boolean, nullable=False),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("request_id", sa.Text, nullable=True),
        sa.Column("idempotency", sa.LargeBinary, nullable=True),
        sa.Column("fingerprint", sa.LargeBinary, nullable=True),
        sa.Column("reply_to", Name, nullable=True),
        sa.Column("waited_until", sa.DateTime, nullable=True),
        sa.Column("due_at", sa.DateTime, nullable=True),
        sa.Column("expires_at", sa.DateTime, nullable=True),
        sa.Column("outcome", sa.LargeBinary, nullable=True),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_jobs"),
        sa.UniqueConstraint("idempotency", name="uq_jobs_idempotency"),
    )
    op.create_index("ix_jobs_expires_at", "jobs", ["expires_at"])
    op.create_index("ix_jobs_gallery_subject_id", "jobs", ["gallery", "subject_id"])
    op.create_index("ix_jobs_status_priority", "jobs", ["status", "priority"])
    op.create_table(
        "keyring",
        sa.Column("id", sa.Integer, autoincrement=False, nullable=False),
        sa.Column("wrapped", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_keyring"),
    )
    op.create_table(
        "models",
        sa.Column("id", Name, nullable=False),
        sa.Column("file", sa.LargeBinary, nullable=True),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_models"),
    )
    op.create_table(
        "removals",
        sa.Column("id", Serial, nullable=False),
        sa.Column("scan_key", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_removals"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "site",
        sa.Column("id", Name, nullable=False),
        sa.Column("model", Name, nullable=True),
        sa.PrimaryKeyConstraint("id", name="pk_site"),
    )
    op.create_table(
        "mentions",
        sa.Column("job_id", Name, nullable=False),
        sa.Column("gallery", Name, nullable=False),
        sa.Column("subject_id", Name, nullable=False),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name="fk_mentions_job_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("job_id", "gallery", "subject_id", name="pk_mentions"),
    )
    op.create_index("ix_mentions_gallery_subject_id", "mentions", ["gallery", "subject_id"])
    op.create_table(
        "subjects",
        sa.Column("gallery", Name, nullable=False),
        sa.Column("id", Name, nullable=False),
        sa.Column("details", sa.LargeBinary, nullable=False),
        sa.Column("card_digest", sa.LargeBinary, nullable=True),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("updated_at", sa.DateTime, nullable=False),
        sa.Column("last_seen_at", sa.DateTime, nullable=False),
        sa.ForeignKeyConstraint(
            ["gallery"], ["galleries.id"], name="fk_subjects_gallery", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("gallery", "id", name="pk_subjects"),
        sa.UniqueConstraint("gallery", "card_digest", name="uq_subjects_gallery_card_digest"),
    )
    op.create_index("ix_subjects_gallery_last_seen_at", "subjects", ["gallery", "last_seen_at"])
    op.create_table(
        "uploads",
        sa.Column("job_id", Name, nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name="fk_uploads_job_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("job_id", name="pk_uploads"),
    )
    op.create_table(
        "scans",
        sa.Column("key", Serial, nullable=False),
        sa.Column("id", Name, nullable=False),
        sa.Column("gallery", Name, nullable=False),
        sa.Column("subject_id", Name, nullable=False),
        sa.Column("report", sa.LargeBinary, nullable=False),
        sa.Column("refused_by", Name, nullable=True),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.ForeignKeyConstraint(
            ["gallery", "subject_id"],
            ["subjects.gallery", "subjects.id"],
            name="fk_scans_gallery_subject_id",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("key", name="pk_scans"),
        sa.UniqueConstraint("id", name="uq_scans_id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_scans_gallery_key", "scans", ["gallery", "key"])
    op.create_index("ix_scans_gallery_subject_id", "scans", ["gallery", "subject_id"])
    op.create_index("ix_scans_refused_by", "scans", ["refused_by"])
    op.create_table(
        "embeddings",
        sa.Column("scan_key", sa.BigInteger, nullable=False),
        sa.Column("model", Name, nullable=False),
        sa.Column("gallery", Name, nullable=False),
        sa.Column("subject_id", Name, nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
        sa.ForeignKeyConstraint(
            ["scan_key"], ["scans.key"], name="fk_embeddings_scan_key", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("scan_key", "model", name="pk_embeddings"),
    )
    op.create_index("ix_embeddings_gallery_model_scan_key", "embeddings", ["gallery", "model", "scan_key"])
    op.create_table(
        "geometries",
        sa.Column("scan_key", sa.BigInteger, nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
        sa.ForeignKeyConstraint(
            ["scan_key"], ["scans.key"], name="fk_geometries_scan_key", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("scan_key", name="pk_geometries"),
    )
    op.create_table(
        "templates",
        sa.Column("scan_key", sa.BigInteger, nullable=False),
        sa.Column("model", Name, nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
        sa.ForeignKeyConstraint(
            ["scan_key"], ["scans.key"], name="fk_templates_scan_key", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("scan_key", "model", name="pk_templates"),
    )
