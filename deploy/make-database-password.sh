#!/bin/sh
# Makes PostgreSQL's password in the folder $1, once: as the server reads it, and as its clients do.
set -eu
cd "$1"
umask 077
[ -s password ] || python -c 'import secrets; print(secrets.token_hex(24))' >password
[ -s pgpass ] || echo "*:*:*:nodefit:$(cat password)" >pgpass
