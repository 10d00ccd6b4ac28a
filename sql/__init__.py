"""The SQL that counts, and the views and checks of the audit."""
