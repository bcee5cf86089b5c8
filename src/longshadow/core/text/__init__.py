"""Reading text: values, secrets, encodings, sentences and the requests in them."""
