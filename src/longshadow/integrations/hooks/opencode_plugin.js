import { spawn } from "node:child_process";

// OpenCode runs on without a plugin that fails to load, so this one needs no other file.

// Never rejects. `failure` is set where the guard must not be passed.
function run(event, payload) {
  const { command, timeout } = settings.hooks[event][0];
  const observes = command.includes(" --observe");
  return new Promise((resolve) => {
    const fail = (cause) => {
      const message = `Longshadow gave no answer: ${cause}. The user can run \`longshadow doctor\`.`;
      resolve({ [observes ? "systemMessage" : "failure"]: message, isLost: true });
    };
    try {
      const child = spawn("/bin/sh", ["-c", command], { cwd: "/" });
      const timer = setTimeout(() => (fail("it ran out of time"), child.kill("SIGKILL")), timeout * 1000);
      const [output, errors] = [child.stdout, child.stderr].map((stream) => {
        const chunks = [];
        stream.on("data", (chunk) => chunks.push(chunk));
        return () => Buffer.concat(chunks).toString().trim();
      });
      child.on("error", (error) => (clearTimeout(timer), fail(error.message)));
      child.on("close", (status) => {
        clearTimeout(timer);
        // The last line is the shell's advice for when Python is gone. Any before it says more.
        const reasons = errors().split("\n").filter((line) => line.includes("Longshadow could not"));
        if (status !== 0 && reasons.length) return resolve({ failure: reasons[0], isLost: true });
        if (status !== 0) return fail(`it ended with status ${status}`);
        try {
          resolve(JSON.parse(output() || "{}"));
        } catch {
          fail("it printed something else");
        }
      });
      child.stdin.on("error", () => {});
      child.stdin.end(JSON.stringify({ hook_event_name: event, ...payload }));
    } catch (error) {
      fail(error.message);
    }
  });
}

const textsOf = (parts, wanted) =>
  parts.filter((part) => part.type === "text" && wanted(part)).map((part) => part.text);
const isTyped = (part) => !part.synthetic && !part.ignored;

export const Longshadow = async ({ client, directory }) => {
  const parents = new Map(); // of each session; null for one that a person began
  const lines = new Map(); // by such a session: its events go in order
  const running = new Map(); // calls that were let through
  const commands = new Map(); // by session: the slash command that its next prompt expands
  const summaries = new Set();
  let config = {};

  const tell = (message) => client.tui.showToast({ body: { message, variant: "warning" } }).catch(() => {});

  async function rootOf(id) {
    if (!parents.has(id)) {
      const { data } = await client.session.get({ path: { id }, throwOnError: true });
      parents.set(id, data.parentID ?? null);
    }
    return parents.get(id) ? rootOf(parents.get(id)) : id;
  }

  async function opening(id) {
    const { data } = await client.session.messages({ path: { id }, throwOnError: true });
    const prompts = data.filter(({ info }) => info.role === "user").flatMap(({ parts }) => textsOf(parts, isTyped));
    return { session_id: id, cwd: directory, earlier_prompts: prompts };
  }

  // What the guard could not take is sent again before the next event, so that no rule of the user's is lost.
  async function deliver(line, root, event, payload) {
    const common = { instructions: config.instructions, mcp_servers: Object.keys(config.mcp ?? {}) };
    if (!line.isOpen) line.missed.push(["session.start", await opening(root)]);
    line.isOpen = true;
    let isBehind = false;
    while (line.missed.length && !isBehind) {
      const answer = await run(line.missed[0][0], { ...common, ...line.missed[0][1] });
      if (!(isBehind = Boolean(answer.isLost))) {
        line.missed.shift();
        if (answer.systemMessage) tell(answer.systemMessage);
      }
    }
    const answer = await run(event, { ...common, ...payload });
    if (answer.isLost && event === "chat.message") line.missed.push([event, payload]);
    if (isBehind && !answer.isLost) {
      // The guard works, so the fault is that event's own.
      if (line.missed.shift()[0] === "chat.message") tell("Longshadow missed a message. Repeat any rule in it.");
    }
    if (answer.systemMessage ?? answer.failure) tell(answer.systemMessage ?? answer.failure);
    return answer;
  }

  async function send(event, sessionID, fields) {
    try {
      const root = await rootOf(sessionID);
      if (!lines.has(root)) lines.set(root, { last: Promise.resolve(), missed: [], isOpen: false });
      const line = lines.get(root);
      const actor = root === sessionID ? {} : { agent_id: sessionID };
      const payload = { session_id: root, cwd: directory, ...actor, ...fields };
      const answer = line.last.then(() => deliver(line, root, event, payload));
      line.last = answer.catch(() => {});
      return await answer;
    } catch (error) {
      const message = `Longshadow could not look up this session: ${error?.message ?? JSON.stringify(error)}`;
      tell(message);
      return settings.hooks[event][0].command.includes(" --observe") ? {} : { failure: message };
    }
  }

  return {
    config: async (given) => void (config = given),

    // So that an agent started from this one's shell is known as its sub-agent.
    "shell.env": async ({ sessionID }, { env }) => {
      if (sessionID) env.OPENCODE_AGENT_SESSION_ID = await rootOf(sessionID).catch(() => sessionID);
    },

    "command.execute.before": async ({ command, sessionID, arguments: given }) => {
      commands.set(sessionID, { name: command, arguments: given });
    },

    "chat.message": async ({ sessionID }, { parts }) => {
      const command = commands.get(sessionID);
      commands.delete(sessionID);
      const tasks = parts.filter((part) => part.type === "subtask").map((part) => part.prompt);
      const files = parts.filter((part) => part.type === "file").map((part) => `(Attached: ${part.filename}.)`);
      await send("chat.message", sessionID, {
        prompt: [...textsOf(parts, isTyped), ...(command ? tasks : [])].join("\n"),
        attached: [...textsOf(parts, (part) => part.synthetic), ...files],
        arguments: process.argv.slice(2),
        command,
      });
    },

    "tool.execute.before": async ({ tool, sessionID, callID }, { args }) => {
      const call = { tool_name: tool, tool_input: args, tool_use_id: callID };
      const answer = await send("tool.execute.before", sessionID, call);
      if (answer.failure ?? answer.decision) throw new Error(answer.failure ?? answer.reason);
      running.set(`${sessionID} ${callID}`, call);
    },

    "tool.execute.after": async ({ tool, sessionID, callID, args }, result) => {
      running.delete(`${sessionID} ${callID}`);
      const { output, content, isError, metadata, attachments } = result ?? {};
      const { exit, answers } = metadata ?? {};
      const answer = await send("tool.execute.after", sessionID, {
        tool_name: tool,
        tool_input: args,
        tool_use_id: callID,
        tool_response: { output, content, isError, exit, answers, has_attachments: attachments?.length > 0 },
      });
      if (!result) return;
      const shown = answer.failure ?? answer.output; // What the guard has not seen, the model must not read.
      if (Array.isArray(content)) {
        const kept = answer.failure ? [] : content.filter((part) => part.type === "image");
        if (shown !== undefined) result.content = [{ type: "text", text: shown }, ...kept];
        if (shown !== undefined) delete result.structuredContent;
        if (answer.reminder) result.content.push({ type: "text", text: answer.reminder });
      } else {
        if (answer.failure) delete result.attachments;
        result.output = (shown ?? output ?? "") + (answer.reminder ? `\n\n${answer.reminder}` : "");
      }
    },

    "experimental.text.complete": async ({ sessionID, messageID }, { text }) => {
      await send("message.part", sessionID, { text, is_summary: summaries.has(messageID) });
    },

    event: async ({ event: { type, properties: { info, part } = {} } }) => {
      if (type === "session.created") parents.set(info.id, info.parentID ?? null);
      if (type === "message.updated" && info.summary === true) summaries.add(info.id);
      if (type !== "message.part.updated") return;
      const { tokens, cost } = part;
      if (part.type === "step-finish") await send("message.part", part.sessionID, { tokens, cost });
      // A tool that throws gets no `tool.execute.after`.
      const call = part.state?.status === "error" && running.get(`${part.sessionID} ${part.callID}`);
      if (call) {
        running.delete(`${part.sessionID} ${part.callID}`);
        await send("tool.execute.after", part.sessionID, { ...call, error: part.state.error });
      }
    },
  };
};
