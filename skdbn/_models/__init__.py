"""Fitted models as typed values, and what they compute for rows that have been read."""
