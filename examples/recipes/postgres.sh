#!/bin/sh
# Keeps the table `results` up to date. The PG* variables say where, and the arguments go to `emend results`.
set -e
psql -q -v ON_ERROR_STOP=1 -c 'create table if not exists results (task text, id text, outcome jsonb, primary key (task, id))'
emend results "$@" | jq --unbuffered -Rr '@base64 |
  "insert into results select o->>$$task$$, o->>$$id$$, o
   from (select convert_from(decode($$\(.)$$, $$base64$$), $$utf8$$)::jsonb) as line (o)
   on conflict (task, id) do update set outcome = excluded.outcome;"' | psql -q
