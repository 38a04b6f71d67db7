COPY answer TO '${output}' (FORMAT json, PER_THREAD_OUTPUT true);
