"""What a job leaves behind: the store, review decisions, the report and the exports."""
