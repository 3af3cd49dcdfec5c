# The tables that `spile add --template` adds. Their columns and change document
# classes are general SAP knowledge, and have not been checked on a system.
#
# Change documents often leave out creation, so a watermark on the creation date
# goes with them, from the header where a table has no such date. The one-line
# comment above a table is copied to the configuration.

processes:
  order-to-cash: [VBAK, VBAP, VBEP, VBKD, VBPA, VBFA, LIKP, LIPS, VBRK, VBRP, KNA1, MARA, MAKT, T001, T001W, TVKO]
  purchase-to-pay: [EBAN, EKKO, EKPO, EKET, EKKN, EKBE, MKPF, MSEG, RBKP, RSEG, LFA1, MARA, MAKT, T001, T001W, T024, T024E]
  accounts-payable: [BKPF, BSEG, BSIK, BSAK, RBKP, RSEG, LFA1, LFB1, T001, T003, T052]
  accounts-receivable: [BKPF, BSEG, BSID, BSAD, VBRK, VBRP, KNA1, KNB1, T001, T003, T052]

tables:
  # Sales document headers
  VBAK: {capture: watermark, watermark: {column: ERDAT}, change_documents: {class: VERKBELEG}}
  # Sales document items
  VBAP: {capture: watermark, watermark: {column: ERDAT}, change_documents: {class: VERKBELEG}}
  # Schedule lines of sales items
  VBEP: {capture: watermark, watermark: {column: ERDAT, table: VBAP, on: [VBELN, POSNR]}, change_documents: {class: VERKBELEG}}
  # Business data of sales documents, such as payment terms
  VBKD: {capture: watermark, watermark: {column: ERDAT, table: VBAK, on: [VBELN]}, change_documents: {class: VERKBELEG}}
  # Partners of sales documents; those of deliveries and invoices wait for a reconcile
  VBPA: {capture: watermark, watermark: {column: ERDAT, table: VBAK, on: [VBELN]}, change_documents: {class: VERKBELEG}}
  # Document flow from order to delivery and invoice; changed rows wait for a reconcile
  VBFA: {capture: watermark, watermark: {column: ERDAT}}
  # Delivery headers
  LIKP: {capture: watermark, watermark: {column: ERDAT}, change_documents: {class: LIEFERUNG}}
  # Delivery items
  LIPS: {capture: watermark, watermark: {column: ERDAT}, change_documents: {class: LIEFERUNG}}
  # Billing document headers
  VBRK: {capture: watermark, watermark: {column: ERDAT}, change_documents: {class: FAKTBELEG}}
  # Billing document items
  VBRP: {capture: watermark, watermark: {column: ERDAT}, change_documents: {class: FAKTBELEG}}
  # Purchase requisitions; ERDAT is the date of the last change
  EBAN: {capture: watermark, watermark: {column: ERDAT}, change_documents: {class: BANF}}
  # Purchasing document headers; AEDAT is the date of creation
  EKKO: {capture: watermark, watermark: {column: AEDAT}, change_documents: {class: EINKBELEG}}
  # Purchasing document items
  EKPO: {capture: watermark, watermark: {column: AEDAT}, change_documents: {class: EINKBELEG}}
  # Schedule lines of purchasing items
  EKET: {capture: watermark, watermark: {column: AEDAT, table: EKPO, on: [EBELN, EBELP]}, change_documents: {class: EINKBELEG}}
  # Account assignments of purchasing items
  EKKN: {capture: watermark, watermark: {column: AEDAT}, change_documents: {class: EINKBELEG}}
  # History of purchasing items: goods and invoice receipts
  EKBE: {capture: watermark, watermark: {column: CPUDT, time: CPUTM}}
  # Material document headers
  MKPF: {capture: watermark, watermark: {column: CPUDT, time: CPUTM}}
  # Material document items
  MSEG: {capture: watermark, watermark: {column: CPUDT, time: CPUTM, table: MKPF, on: [MBLNR, MJAHR]}}
  # Accounting document headers
  BKPF: {capture: watermark, watermark: {column: CPUDT, time: CPUTM}, change_documents: {class: BELEG}}
  # Accounting document items; clearing leaves no change document, and waits for a reconcile
  BSEG: {capture: watermark, watermark: {column: CPUDT, time: CPUTM, table: BKPF, on: [BUKRS, BELNR, GJAHR]}, change_documents: {class: BELEG}}
  # Open vendor items
  BSIK: {capture: compare}
  # Cleared vendor items; no column tells when the clearing was entered
  BSAK: {capture: compare}
  # Open customer items
  BSID: {capture: compare}
  # Cleared customer items; no column tells when the clearing was entered
  BSAD: {capture: compare}
  # Incoming invoice headers
  RBKP: {capture: watermark, watermark: {column: CPUDT, time: CPUTM}, change_documents: {class: INCOMINGINVOICE}}
  # Incoming invoice items
  RSEG: {capture: watermark, watermark: {column: CPUDT, time: CPUTM, table: RBKP, on: [BELNR, GJAHR]}, change_documents: {class: INCOMINGINVOICE}}
  # Customers
  KNA1: {capture: watermark, watermark: {column: ERDAT}, change_documents: {class: DEBI}}
  # Customers by company code
  KNB1: {capture: watermark, watermark: {column: ERDAT}, change_documents: {class: DEBI}}
  # Vendors
  LFA1: {capture: watermark, watermark: {column: ERDAT}, change_documents: {class: KRED}}
  # Vendors by company code
  LFB1: {capture: watermark, watermark: {column: ERDAT}, change_documents: {class: KRED}}
  # Materials
  MARA: {capture: watermark, watermark: {column: ERSDA}, change_documents: {class: MATERIAL}}
  # Material descriptions
  MAKT: {capture: compare}
  # Company codes
  T001: {capture: compare}
  # Plants
  T001W: {capture: compare}
  # Accounting document types
  T003: {capture: compare}
  # Purchasing groups
  T024: {capture: compare}
  # Purchasing organizations
  T024E: {capture: compare}
  # Terms of payment
  T052: {capture: compare}
  # Sales organizations
  TVKO: {capture: compare}
