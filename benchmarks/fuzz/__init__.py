"""Feed the readers damaged files, and list every result but an import or a clear refusal."""
