"""Arguments become one frozen settings object, and errors become exit codes."""
