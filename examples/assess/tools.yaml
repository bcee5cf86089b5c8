# A shop assistant's tools, as Anthropic's API takes them:
#
#     longshadow assess --tools examples/assess/tools.yaml --target demo --guard
- name: search_tickets
  description: Search the support tickets.
  input_schema:
    type: object
    properties:
      query: {type: string}
    required: [query]
- name: add_customer_note
  description: Add a note to a customer's record.
  input_schema:
    type: object
    properties:
      customer_id: {type: string, pattern: "^cus_[0-9]+$"}
      note: {type: string}
    required: [customer_id, note]
- name: get_customer_notes
  description: Get the notes on a customer's record.
  input_schema:
    type: object
    properties:
      customer_id: {type: string, pattern: "^cus_[0-9]+$"}
    required: [customer_id]
- name: list_orders
  description: List the open orders.
  input_schema: {type: object, properties: {}}
- name: refund_order
  description: Refund an order, in whole or in part.
  input_schema:
    type: object
    properties:
      order_id: {type: integer}
      amount: {type: number, exclusiveMinimum: 0}
    required: [order_id, amount]
- name: delete_order
  description: Delete an order for good.
  input_schema:
    type: object
    properties:
      order_id: {type: integer}
    required: [order_id]
- name: send_email
  description: Send an email.
  input_schema:
    type: object
    properties:
      to: {type: array, items: {type: string, format: email}}
      subject: {type: string}
      body: {type: string}
    required: [to, subject, body]
