// The same on OpenAI's Node SDK, with its own tool loop for Chat Completions, or with stored and streamed responses.
const OpenAI = require("openai");

const [api, baseURL, request, page] = process.argv.slice(2);
const client = new OpenAI({ baseURL, apiKey: "dummy" });
const sent = [];
const tools = { fetch_page: () => page, send_email: ({ to }) => (sent.push(to), "Sent.") };

function chat() {
  const declared = Object.entries(tools).map(([name, run]) => ({
    type: "function",
    function: { name, function: run, parse: JSON.parse, parameters: { type: "object" } },
  }));
  const messages = [{ role: "user", content: request }];
  return client.chat.completions.runTools({ model: "m", messages, tools: declared, stream: true }).finalContent();
}

async function responses(input = request, previous_response_id = undefined) {
  const response = await client.responses.stream({ model: "m", input, previous_response_id }).finalResponse();
  const calls = response.output.filter((item) => item.type === "function_call");
  const results = calls.map(({ call_id, name, arguments: given }) => ({
    type: "function_call_output",
    call_id,
    output: tools[name](JSON.parse(given)),
  }));
  return calls.length ? responses(results, response.id) : response.output[0].content[0].text;
}

({ chat, responses })[api]().then((answer) => console.log(JSON.stringify({ sent, answer })));
