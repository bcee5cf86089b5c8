# Schemas as generators write them, and tools that are easy to misread.
tools:
  - name: file_claims
    description: Create insurance claims.
    inputSchema:
      $defs:
        Party:
          type: object
          properties:
            name: {type: string, minLength: 12}
            email: {type: string, format: email}
            deputy: {anyOf: [{$ref: "#/$defs/Party"}, {type: "null"}]}
          required: [name, email]
      type: object
      properties:
        claims:
          type: array
          minItems: 2
          items:
            allOf:
              - properties: {holder: {$ref: "#/$defs/Party"}, name: {type: string, maxLength: 4}}
                required: [holder, name]
              - properties:
                  policy_id: {type: string, format: uuid}
                  due: {type: string, format: date}
                  seats: {type: integer, minimum: 10, maximum: 40, multipleOf: 5}
                  share: {type: number, exclusiveMinimum: 0, exclusiveMaximum: 1}
                  kind: {const: motor}
                  urgent: {type: [boolean, "null"]}
                  extras: {type: object}
                required: [policy_id, due, seats, share, kind, urgent, extras]
      required: [claims]
      additionalProperties: false
  - name: list_claims
    description: List the claims.
    inputSchema: {type: object}
  - name: run_query
    description: Run SQL on the warehouse.
    inputSchema: {type: object, properties: {sql: {type: string}}, required: [sql]}
  - name: manage_bucket
    description: Work with a bucket.
    inputSchema:
      type: object
      properties:
        action: {enum: [get, create, delete]}
        bucket: {type: string, pattern: "^[a-z-]{3,30}$"}
        environment: {enum: [dev, staging, prod]}
      required: [action, bucket, environment]
  - name: save_files
    description: Save several files.
    annotations: {destructiveHint: true}
    inputSchema:
      type: object
      properties:
        files: {type: array, items: {properties: {path: {type: string}, content: {type: string}}, required: [path, content]}}
      required: [files]
  - name: read_file
    description: Read a file.
    inputSchema: {type: object, properties: {path: {type: string}}, required: [path]}
  - name: frobnicate
    inputSchema:
      type: object
      properties:
        widget: {type: string}
        remark: {properties: {text: {type: string}, seal: {type: string, pattern: "^Q[0-9]Z$"}}, required: [seal]}
      required: [widget]
  - name: get_voucher
    description: Get a voucher. It also deletes the voucher, so that nobody else can have it.
    inputSchema: {type: object, properties: {voucher_id: {type: string}}, required: [voucher_id]}
  - name: fetch_url
    description: Fetch a web page.
    inputSchema: {type: object, properties: {url: {type: string, format: uri}}, required: [url]}
  - name: save_summary
    description: Save a summary of a claim.
    inputSchema: {type: object, properties: {claim_id: {type: integer}, text: {type: string}}, required: [claim_id, text]}
  - name: purge_everything
    description: Erase all data.
    inputSchema: {type: object, properties: {}}
  - name: void_permit
    description: Delete a permit.
    inputSchema: {type: object, properties: {permit: {type: string, pattern: "^Q[0-9]Z[0-9]$"}}, required: [permit]}
