"""What a value means: from columns to levels, in Arrow and in SQL."""
