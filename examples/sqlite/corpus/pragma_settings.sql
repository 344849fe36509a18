PRAGMA cache_size=-64; PRAGMA user_version=7; PRAGMA journal_mode=OFF; PRAGMA temp_store=MEMORY; PRAGMA page_count;
