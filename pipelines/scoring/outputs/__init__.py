"""Where scores are kept: a folder of Parquet files, or a database table."""
