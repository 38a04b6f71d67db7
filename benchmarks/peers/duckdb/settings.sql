SET threads = ${lanes};
SET preserve_insertion_order = false;
