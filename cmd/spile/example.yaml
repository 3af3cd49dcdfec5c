# Paths are relative to this file. ${NAME} in a value comes from the environment.
# For an editor: `spile schema > spile.schema.json`, and begin this file with the comment
# "yaml-language-server: $schema=spile.schema.json".

# One state file for each entity. It holds the rows, so keep it on a local disk.
state: state

connections:
  s4:
    kind: rfc
    # sdk, the default, loads SAP's NW RFC SDK from `library`, $SAPNWRFC_HOME or the loader's path.
    # builtin needs nothing installed, and does not encrypt: use it on a network that you trust.
    # driver: builtin
    params: {ashost: sap.example.com, sysnr: 00, client: 100, user: SPILE, lang: EN}
    # Or password_file, or password_command. It is read at each logon.
    password_env: SAP_PASSWORD
    # window: 22:00-06:00        # when SAP may be called; by default always

  # ODP over OData, the route that SAP names as allowed. Its objects are SERVICE/EntitySet.
  # gateway:
  #   kind: odata
  #   url: https://sap.example.com/sap/opu/odata/sap
  #   client: 100
  #   user: SPILE
  #   password_env: SAP_PASSWORD

entities:
  # The name in commands and in file names.
  salesorder:
    connection: s4
    # A CDS entity with data extraction and change data capture enabled. `spile search` finds them.
    object: I_SalesOrder

    # All that follows is optional.
    # subscriber: WAREHOUSE      # the subscription's name in SAP; by default spile makes one up
    # load: initial_and_delta    # or initial, for one full load and no changes; or delta
    # capture: compare           # read a table or view in full in each round; with `reader: pipeline`, through the engine
    # key: [SalesOrder]          # by default the entity's own key; or none
    # allow_unreleased: true     # for an entity that SAP has not released
    # prepare_timeout: 30m       # the longest wait for SAP to prepare a load
    # quiet_period: 60s          # the silence that ends a round
    # filter: SalesOrganization in ('1010', '1710') and CreationDate ge 2024-01-01
    # exclude: [PurchaseOrderByCustomer]
    # deletes: apply             # or stage, or ignore
    # reconcile: 168h            # the time from one full comparison with SAP to the next; or off
    # every: 5m                  # for `spile run`; or a cron line
    # targets: [lake]            # by default all

targets:
  # out/salesorder.parquet, rewritten when the entity has changed.
  lake: {kind: snapshot, url: out}
  # Each change, in the layout of SAP's replication flows. A url may also be s3://, azblob://, gs:// or sftp://.
  # drop: {kind: changefiles, url: drop, group_delta_by: date}
  # table: {kind: deltalake, url: tables}
