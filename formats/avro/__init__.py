"""Avro container files, to and from Arrow columns."""
