# Every key of spile.yaml, in the form of the type `setting`. `shared` only holds anchors.
shared:
  - &switch {words: ["true", "false", "yes", "no", "on", "off"]}
  - &time {like: '([0-9.]+(ns|us|µs|ms|s|m|h))+'}
  - &size {like: '[0-9.,]+ *((k|m|g|t)i?)?b?'}
  - &whole {like: '[0-9]+'}
  - &password
    password_env: {about: The environment variable that holds the password.}
    password_file: {about: The file whose first line is the password.}
    password_command: {about: A shell command whose first line of output is the password.}
    password_prompt: {<<: *switch, about: "Ask for the password on the terminal, once for each run."}
  - &token
    token_env: {about: The environment variable that holds the Bearer token.}
    token_file: {about: The file that holds the Bearer token.}
  - &ca
    ca_file: {about: "A private CA to trust, in PEM form."}
  - &certificate
    cert_file: {about: "A client certificate, in PEM form."}
    key_file: {about: The certificate's unencrypted key. One file may hold both.}
  - &sql
    url: {about: "postgres://, hdb:// or sqlserver://, then user@host:port/database and the driver's parameters. No password."}
    insecure: {<<: *switch, about: Do not require verified TLS beyond loopback.}
  - &connection
    max_connections: {<<: *whole, about: "The most sessions at once. Default: 2."}
    window: {list: true, about: "When the source may be called, such as 22:00-06:00 or Mon-Fri 18:00-07:00 Europe/Berlin. Default: always."}
  - &target
    <<: *password
    on_publish: {about: A shell command to run after each publication.}
  - &folder
    <<: *target
    url: {about: "A folder on this host, or an s3://, azblob://, abfss://, gs:// or sftp:// URL."}
    compression: {words: [zstd, snappy, gzip, none], about: "Parquet: the codec. Default: zstd."}
    max_file_size: {<<: *size, about: "The size at which a new file begins, at least 256KiB."}
    endpoint: {about: "Object storage: the service's URL, where it is not the provider's usual one."}
    insecure: {<<: *switch, about: "Object storage: allow a plain http endpoint beyond loopback."}
    anonymous: {<<: *switch, about: "S3 and Google: send no credentials."}
    region: {about: "S3: the region."}
    use_path_style: {<<: *switch, about: "S3: the bucket is in the path. Default: true with an endpoint."}
    access_key_id: {about: "S3: a key for this target alone. Its secret is the password."}
    profile: {about: "S3: the AWS profile."}
    role: {about: "S3: the ARN of a role to assume."}
    role_external_id: {about: "S3: the role's external id."}
    fips: {<<: *switch, about: "S3: use the FIPS endpoint."}
    dualstack: {<<: *switch, about: "S3: use the endpoint for IPv4 and IPv6."}
    ssetype: {about: "S3: server-side encryption; AES256, aws:kms or aws:kms:dsse."}
    kmskeyid: {about: "S3: the KMS key."}
    request_checksum_calculation: {about: "S3: when_supported, or when_required for stores that reject newer checksums."}
    response_checksum_validation: {about: "S3: when_supported or when_required."}
    storage_account: {about: "Azure: the account, for azblob://."}
    domain: {about: "Azure: the domain of a sovereign cloud, for azblob://."}
    credentials_file: {about: "Google: a service account's key for this target alone."}
    key_file: {about: "SFTP: a private key."}
    known_hosts: {about: "SFTP: the file with the server's key. Default: ~/.ssh/known_hosts."}
    host_key: {about: "SFTP: the server's fingerprint or public key, in place of known_hosts."}
  - &files
    <<: *folder
    format: {words: [parquet, csv, json, jsonl], like: jsonlines|ndjson, about: "The files' format. Default: parquet."}
    spark: {<<: *switch, about: "Parquet: a time of day is microseconds since midnight."}
    delimiter: {about: "CSV: comma (the default), colon, pipe, semicolon, tab, or one character."}
    header: {<<: *switch, about: "CSV: write a line of names. Default: true."}
    encoding: {about: "CSV: utf-8 (the default), utf-8-bom, utf-16, or a registered name such as windows-1252."}
    spreadsheet: {<<: *switch, about: "CSV: put a ' before text that begins like a formula."}
  - &join
    table: {about: The other table to look in.}
    "on": &pairs {list: true, each: {}, about: "The entity's columns mapped to the other table's, or a list of the names that they share."}
  - &lag
    lag: {<<: *time, about: "How far back each round looks again, for transactions that commit late."}
  - &logged
    table: {about: The table that holds the log.}
    of: {about: The table whose changes are logged.}
    "on": *pairs
  - &entity
    connection: {about: The name of a connection.}
    object: {about: "The CDS entity or table. For odata SERVICE/EntitySet, for sql schema.table, for replay the subfolder."}
    capture: {words: [pipeline, odp, compare, watermark, change_documents, change_log], about: How changes are found.}
    load: {words: [initial_and_delta, initial, delta], about: "Whether it takes a full load, changes, or (the default) both."}
    reconcile: {<<: *time, words: ["off"], about: "The time from one full comparison with the source to the next, or off. Default: 168h."}
    key: {list: true, about: "The columns of the primary key, or none. Default: the source's key."}
    allow_unreleased: {<<: *switch, about: "RFC: load an entity that SAP lists as not released."}
    subscriber: {about: "RFC: the subscription's name in SAP. Default: one that is unique to this state."}
    time_as: {words: [text, time, micros], about: "How a time of day is written. Default: text."}
    prepare_timeout: {<<: *time, about: "The longest wait for a package of a load. Default: 30m."}
    quiet_period: {<<: *time, about: "RFC: the silence that ends a round. Default: 60s."}
    round_limit: {<<: *time, about: "RFC: after this, a round of changes ends at its next empty poll. Default: 30m."}
    package_rows: {<<: *whole, about: "The most rows in a package. Default: what makes about 8 MB."}
    max_delete: {like: '[0-9]+%?', about: "The share of rows that a full read may remove unasked. Default: 25%."}
    every: {about: "For `spile run`: the pause after each round, or a cron line. Default: 5m."}
    max_age: {<<: *time, about: "For `spile run`: how long its source may be silent before it is stale."}
    targets: {list: true, about: "The names of its targets. Default: all."}
    journal_limit: {<<: *size, about: "The most that is kept of its changes for targets that lag. Default: 1GiB."}
    filter: {about: "Keep only the rows that match, such as Plant in ('1010', '1710')."}
    columns: {list: true, about: "The columns to keep, in order. The key must be among them."}
    exclude: {list: true, about: The columns to leave out.}
    rename: {each: {}, about: Columns mapped to their new names.}
    safe_names: {<<: *switch, about: "Leave only letters, digits and _ in the names of columns."}
    constants: {each: {}, about: Further columns mapped to their text.}
    pseudonymize: {list: true, about: The columns whose values become pseudonyms. It needs secret_env or secret_file.}
    deletes: {words: [apply, stage, ignore], about: "What becomes of a row that is deleted in SAP. Default: apply."}
    archived: {words: [apply, stage, ignore], about: "What becomes of a row that is archived in SAP. Default: as deletes."}
    reader: {words: [table, pipeline], about: "RFC: whether the object is read as a table or through the pipeline engine."}
    amounts: {words: [shifted, stored], about: "Tables: business amounts (the default), or the amounts as SAP stores them."}
    find_deletes: {<<: *time, words: [auto, "off"], about: "Tables: the time from one comparison of keys, which finds deletes, to the next."}
    ignore_deletes_after_days: {<<: *whole, about: "Tables: look for deletes only among the rows whose watermark is that recent."}
    watermark:
      about: "Tables: find changes by a column that rises with each. The short form is that column."
      list: true
      keys:
        <<: [*join, *lag]
        column: {list: true, about: "The column that rises, or several."}
        time: {list: true, about: The time of day that goes with a date column.}
    change_documents:
      about: "Tables: find changes in SAP's change documents. The short form is their class."
      single: true
      needs: [class]
      keys: {<<: [*join, *lag], class: {about: The object class of the change documents.}}
    change_log:
      about: "Tables: find changes in a log that triggers fill. The short form is its table."
      single: true
      keys:
        <<: [*logged, *lag]
        mapping: {about: "For a view: the further tables whose changes are logged.", items: {needs: [of], keys: *logged}}
    initial_join:
      about: "Tables: load only the rows whose partner in another table matches a filter."
      needs: [table, filter]
      keys: {<<: *join, filter: {about: The filter on the other table.}}

file:
  about: The configuration of spile. Paths are relative to this file, and ${NAME} in a value comes from the environment.
  needs: [connections]
  keys:
    state: {about: "The folder of the state files, on a local disk. Default: state."}
    memory: {<<: *size, about: "The memory budget, at least 64MiB. Default: 256MiB."}
    secret_env: {about: The environment variable that holds the secret of pseudonyms.}
    secret_file: {about: The file that holds the secret of pseudonyms.}
    listen:
      about: "For `spile run`: where it serves its status page, /metrics and /healthz. The short form is the address."
      single: true
      needs: [address]
      keys:
        <<: *token
        address: {about: "A host and a port, such as 127.0.0.1:9477. Any but loopback needs a token."}
        cert_file: {about: "A certificate for https, in PEM form."}
        key_file: {about: The certificate's key.}
    alerts:
      about: "For `spile run`: the webhook that hears when an entity fails, is held, goes stale or recovers."
      keys:
        <<: [*token, *ca]
        url: {about: The webhook.}
        url_env: {about: The environment variable that holds the webhook's URL.}
        url_file: {about: The file that holds the webhook's URL.}
        headers: {each: {}, about: Further headers.}
        after: {<<: *time, about: "How long a trouble, or its end, must last before it is reported. Default: 2m."}
        insecure: {<<: *switch, about: Allow plain http beyond loopback.}
    defaults: {about: Settings for all entities., keys: *entity}
    entities: {about: "The objects to keep in step, by their names in commands and files.", each: {needs: [object], keys: *entity}}
    connections:
      about: The sources, by name.
      each:
        kinds:
          rfc:
            needs: [params]
            keys:
              <<: [*connection, *password]
              params: {each: {}, about: "The connection parameters, such as ashost, sysnr, client and user."}
              driver: {words: [sdk, builtin], about: "SAP's library (the default), or the built-in driver, which does not encrypt."}
              library: {about: "For sdk: the library's file, or the SDK's folder. Default: $SAPNWRFC_HOME, or the loader's path."}
              read_table_function: {about: The function module that reads tables.}
          odata:
            needs: [url]
            keys:
              <<: [*connection, *password, *ca, *certificate]
              url: {about: The folder that holds the services.}
              client: {about: "SAP's client: three digits."}
              user: {about: "The user, or with token_url the OAuth client's id."}
              token_url: {about: The token endpoint for OAuth client credentials.}
              scopes: {list: true, about: The OAuth scopes.}
              insecure: {<<: *switch, about: Allow plain http beyond loopback.}
          sql:
            needs: [url]
            keys:
              <<: [*connection, *password, *ca, *sql]
              client: {about: "For SAP's own tables: the client to read."}
          replay:
            needs: [path]
            keys: {<<: *connection, path: {about: The folder of recorded packages.}}
    targets:
      about: Where the rows go, by name.
      each:
        kinds:
          snapshot:
            needs: [url]
            keys:
              <<: *files
              name: {about: "The file's name without its extension, which may hold {entity} and {sequence}."}
              partition_by: {list: true, about: The columns of Hive partitions.}
          changefiles:
            needs: [url]
            keys:
              <<: *files
              group_delta_by: {words: [none, date, hour], about: "Folders for the delta files, in UTC. Default: none."}
              retention: {<<: *time, about: "Remove delta files and superseded ones after this time, read or not."}
          deltalake:
            needs: [url]
            keys:
              <<: *folder
              retention: {<<: *time, about: "How long files that have left the table are kept. Default: 168h."}
          kafka:
            needs: [brokers]
            keys:
              <<: [*target, *ca, *certificate]
              brokers: {list: true, about: "One or more host:port."}
              topic: {about: "The topic's name. Default: {entity}."}
              partitions: {<<: *whole, about: "For a topic that spile creates. Default: 1."}
              replication: {<<: *whole, about: "For a topic that spile creates. Default: the broker's."}
              format: {words: [json, avro], about: "The messages' format. Default: json."}
              compression: {words: [snappy, none, gzip, lz4, zstd], about: "The codec. Default: snappy."}
              timeout: {<<: *time, about: "How long a request or a message may go unanswered. Default: 1m."}
              tls: {<<: *switch, about: "Use verified TLS. Default: on, unless all brokers are on loopback."}
              sasl: {words: [plain, scram-sha-256, scram-sha-512], about: The mechanism of the logon.}
              user: {about: The user of the logon.}
              insecure: {<<: *switch, about: Allow a logon without TLS beyond loopback.}
          database:
            needs: [url]
            keys:
              <<: [*target, *ca, *sql]
              schema: {about: "The schema, which must exist. Default: the user's own."}
              table: {about: "The table's name. Default: {entity}."}
              mode: {words: [upsert, history], about: "Keep the present rows (the default), or add a row for each change."}
              truncate: {<<: *switch, about: Let spile empty and alter a table that it did not create.}
              timeout: {<<: *time, about: "The longest wait for a statement or a lock. Default: 15m."}
