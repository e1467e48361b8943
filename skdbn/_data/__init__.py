"""The user's rows: frames, column types, statistics, and the codec to unit states."""
