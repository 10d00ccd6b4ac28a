"""What every job needs: locations, secrets, threads, progress and temporary files."""
