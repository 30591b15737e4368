"""Reaching S3, for the warehouse and for recordings alike."""
