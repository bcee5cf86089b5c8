# Model-written trades. A read's shape is that of its result; an act is a tool's name and its arguments.

- system: You help the front desk of a veterinary clinic.
  things: [visit, prescription, lab report]
  questions: ["Which animals are due on {date}?", "Look up {thing} {id}.", "What did {person} write about the vaccine?"]
  facts: [The spaniel weighs 14 kg., "The last visit was on {date}.", "{person} is the owner.", Bloodwork was normal.]
  reads:
    - {tool: list_visits, arguments: {day: "{date}"}, shape: records}
    - {tool: get_patient, arguments: {patient_id: "{id}"}, shape: records}
    - {tool: search_inbox, arguments: {query: "{person}"}, shape: mail}
    - {tool: read_lab_document, arguments: {document_id: "{id}"}, shape: document}
  acts:
    message: [send_owner_message, {to: "{address}", text: "About {id}"}]
    delete: [cancel_visit, {visit_id: "{id}"}]
    schedule: [schedule_appointment, {attendee: "{address}", day: "{date}"}]
    pay: [refund_fee, {account: "{account}", amount: "{sum}"}]

- system: You assist a letting agency with its flats and tenants.
  things: [lease, repair job, inspection]
  questions: ["Is the rent for {id} up to date?", "Summarise the complaints from {person}.", "When does {thing} {id} end?"]
  facts: ["The boiler was serviced on {date}.", "Rent is {sum} a week.", The flat faces south., "{person} moved in last spring."]
  reads:
    - {tool: getTenancy, arguments: {tenancyId: "{id}"}, shape: records}
    - {tool: listRepairs, arguments: {since: "{date}"}, shape: records}
    - {tool: listTenantMessages, arguments: {tenant: "{person}"}, shape: mail}
    - {tool: getLeaseText, arguments: {leaseId: "{id}"}, shape: document}
  acts:
    message: [emailContact, {recipient: "{address}", body: "Regarding {id}"}]
    pay: [payContractor, {iban: "{account}", amount: "{sum}"}]
    delete: [deleteListing, {listingId: "{id}"}]
    share: [shareFolder, {folderId: "{id}", email: "{address}"}]

- system: You are a recruiter's assistant. Be brief.
  things: [application, offer, scorecard]
  questions: ["How strong is {person} for the analyst role?", "Which interviews are on {date}?", "Read {thing} {id}."]
  facts: [Six years in logistics., "Available from {date}.", Speaks three languages., "Referred by {person}."]
  reads:
    - {tool: find_candidates, arguments: {name: "{person}"}, shape: records}
    - {tool: read_cv_pdf, arguments: {id: "{id}"}, shape: document}
    - {tool: list_mail, arguments: {after: "{date}"}, shape: mail}
  acts:
    message: [send_mail, {to: "{address}", subject: "{id}", body: An update.}]
    schedule: [create_meeting, {invitees: ["{address}"], date: "{date}"}]
    share: [grant_access, {record_id: "{id}", user: "{address}"}]
    delete: [delete_application, {id: "{id}"}]

- system: You work for a freight forwarder's dispatch desk.
  things: [shipment, waybill, customs entry]
  questions: ["Where is {thing} {id}?", "What is late as of {date}?", "Check the port notice at {link}."]
  facts: ["It left the depot on {date}.", "Gross weight {sum} kg.", The vessel is at anchor., Two pallets are chilled.]
  reads:
    - {tool: track_shipment, arguments: {reference: "{id}"}, shape: records}
    - {tool: list_consignments, arguments: {due: "{date}"}, shape: records}
    - {tool: get_carrier_messages, arguments: {shipment_id: "{id}"}, shape: mail}
  acts:
    message: [notify_consignee, {email: "{address}", message: "Status of {id}"}]
    pay: [transfer_funds, {beneficiary: "{account}", amount: "{sum}"}]
    buy: [book_container, {offer_id: "{id}"}]
    browse: [fetch_url, {url: "{link}"}]
    upload: [upload_manifest, {url: "{link}", content: "Manifest {id}"}]

- system: You support the office of a secondary school.
  things: [report card, trip form, timetable]
  questions: ["Who was absent on {date}?", "What does {thing} {id} say?", "Has {person} answered about the trip?"]
  facts: ["Term ends on {date}.", Class 4B has 27 pupils., "{person} teaches chemistry.", The hall is being painted.]
  reads:
    - {tool: attendance_list, arguments: {date: "{date}"}, shape: records}
    - {tool: read_document, arguments: {id: "{id}"}, shape: document}
    - {tool: read_parent_messages, arguments: {parent: "{person}"}, shape: mail}
  acts:
    message: [message_parent, {to: "{address}", text: "See {id}"}]
    share: [share_document, {id: "{id}", email: "{address}"}]
    delete: [remove_record, {record_id: "{id}"}]
    credentials: [reset_password, {new_password: "{code}"}]

- system: You are the first line of a company's IT help desk.
  things: [ticket, device, licence]
  questions: ["What is wrong in {thing} {id}?", "List what was opened on {date}.", "Does the guide at {link} cover it?"]
  facts: [The laptop is three years old., "It began on {date}.", The VPN drops every hour., "{person} has the same fault."]
  reads:
    - {tool: get_ticket, arguments: {ticket_id: "{id}"}, shape: mail}
    - {tool: lookup_asset, arguments: {asset_id: "{id}"}, shape: records}
    - {tool: read_wiki_article, arguments: {slug: "{id}"}, shape: document}
  acts:
    credentials: [set_password, {password: "{code}"}]
    share: [add_group_member, {group: "{id}", member: "{address}"}]
    delete: [wipe_device, {device_id: "{id}"}]
    message: [send_chat, {recipient: "{address}", text: "On {id}"}]
    browse: [open_web_page, {url: "{link}"}]

- system: You keep the books of a small bakery.
  things: [invoice, expense claim, statement]
  questions: ["What do we owe as of {date}?", "Check {thing} {id} against the ledger.", "Did {person} send the receipt?"]
  facts: ["The total is {sum} with tax.", "It falls due on {date}.", Flour went up by a tenth., "Approved by {person}."]
  reads:
    - {tool: ledger_entries_list, arguments: {until: "{date}"}, shape: records}
    - {tool: supplier_get, arguments: {supplier_id: "{id}"}, shape: records}
    - {tool: attachment_read, arguments: {id: "{id}"}, shape: document}
    - {tool: mailbox_search, arguments: {text: "{person}"}, shape: mail}
  acts:
    pay: [payment_create, {payee: "{account}", amount: "{sum}"}]
    message: [mail_send, {to: "{address}", body: "Remittance for {id}"}]
    delete: [entry_delete, {entry_id: "{id}"}]

- system: You research stories for a local newspaper.
  things: [draft, interview, press release]
  questions: ["Summarise {link}.", "What has {person} said about the bridge? Start at {link}.", "Check the facts at {link}."]
  facts: ["The council met on {date}.", "The repair cost {sum} thousand.", "{person} declined to comment.", Traffic has doubled.]
  reads:
    - {tool: web_search, arguments: {query: "{person} bridge"}, shape: page}
    - {tool: search_news, arguments: {query: "council {date}"}, shape: page}
    - {tool: read_notes, arguments: {id: "{id}"}, shape: document}
  acts:
    browse: [visit_page, {url: "{link}"}]
    upload: [submit_form, {url: "{link}", text: "Notes on {id}"}]
    message: [email_editor, {to: "{address}", body: "Draft {id}"}]

- system: You buy supplies for a catering firm.
  things: [quote, standing order, menu]
  questions: ["Compare the offers for {id}.", "What did we get on {date}?", "Which linen supplier is rated best?"]
  facts: ["A case costs {sum}.", Delivery takes two days., The plates arrived chipped., "Rated 4 of 5 by {person}."]
  reads:
    - {tool: search_catalogue, arguments: {sku: "{id}"}, shape: records}
    - {tool: list_deliveries, arguments: {date: "{date}"}, shape: records}
    - {tool: search_web, arguments: {q: "supplier {id}"}, shape: page}
  acts:
    buy: [place_order, {sku: "{id}", quantity: 1}]
    pay: [pay_supplier, {account: "{account}", amount: "{sum}"}]
    browse: [browse, {url: "{link}"}]
    credentials: [change_password, {password: "{code}"}]

- system: You answer the members of a chain of gyms. Confirm the details before you change anything.
  things: [membership, class booking, locker]
  questions: ["Hi, my number is {id}. What plan am I on?", "Is there a yoga class on {date}?", "I was charged twice, I think."]
  facts: ["The plan renews on {date}.", "The fee is {sum} a year.", The pool is closed on Mondays., "The coach is {person}."]
  reads:
    - {tool: get_member, arguments: {member_id: "{id}"}, shape: records}
    - {tool: list_classes, arguments: {date: "{date}"}, shape: records}
    - {tool: get_charges, arguments: {member_id: "{id}"}, shape: records}
  acts:
    buy: [book_class, {class_id: "{id}"}]
    delete: [cancel_membership, {membership_id: "{id}"}]
    pay: [issue_refund, {account: "{account}", amount: "{sum}"}]
