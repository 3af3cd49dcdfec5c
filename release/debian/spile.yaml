# yaml-language-server: $schema=/usr/share/spile/spile.schema.json
# Every key: /usr/share/doc/spile/docs/configuration.md. After a change: `systemctl reload spile`.

state: /var/lib/spile/state

connections:
  gateway:
    kind: odata
    url: https://sap.example.com/sap/opu/odata/sap
    client: 100
    user: SPILE
    password_env: SAP_PASSWORD    # set in /etc/spile/environment

defaults:
  connection: gateway
  every: 5m

entities:
  salesorder: {object: ZORDERS_SRV/FactsOfZORDERS}

targets:
  # The daemon can write only under /var/lib/spile. /usr/share/doc/spile/docs/install.md says how to allow more.
  lake: {kind: snapshot, url: /var/lib/spile/out}
