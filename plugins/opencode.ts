// For OpenCode 1 and 2, and Kilo. Both versions' calls reach `sb` in the shape of the first's.
import { ask, endCalls, isRefusal, listen } from "./ask.js";

interface Call {
  sessionID: string;
  agent?: string;
  // The words of a prompt.
  text?: string;
}

interface BusEvent {
  type: string;
  properties: { sessionID: string; id?: string; requestID?: string };
}

interface Part {
  type: "text";
  text: string;
}

interface Client {
  session: {
    abort(request: { path: { id: string } }): Promise<unknown>;
    promptAsync(request: { path: { id: string }; body: { agent?: string; parts: Part[] } }): Promise<unknown>;
  };
  // Its published client has no method for questions.
  _client: { post(request: { url: string; body?: object }): Promise<unknown> };
  tui: { showToast(request: { body: { message: string; variant: "warning" } }): Promise<unknown> };
  postSessionIdPermissionsPermissionId(request: {
    path: { id: string; permissionID: string };
    body: { response: "once" | "reject" };
  }): Promise<unknown>;
}

// What version 2 gives a plugin. Version 1 calls `setup` too, with no `tool`.
interface Context {
  location: { directory: string };
  tool?: { hook?(name: "execute.before", run: (call: Call & ToolUse) => Promise<void>): Promise<unknown> };
  session: {
    hook(name: "prompt" | "context", run: (call: Call & { prompt?: { text?: string } }) => Promise<void>): Promise<unknown>;
    prompt(request: { sessionID: string; text: string }): Promise<unknown>;
    interrupt(request: { sessionID: string }): Promise<unknown>;
  };
  permission: { reply(request: { sessionID: string; requestID: string; decision: Verdict }): Promise<unknown> };
  event: { subscribe(): AsyncIterable<{ type: string; data: BusEvent["properties"] & Asked }> };
}

interface ToolUse {
  tool: string;
  id: string;
  input: unknown;
}

interface Asked {
  action?: string;
  resources?: string[];
  source?: { id?: string };
}

type Verdict = "once" | "reject";

// How each version is told things.
interface Host {
  directory: string;
  show: (message: string) => void;
  abort(sessionID: string): Promise<unknown>;
  prompt(sessionID: string, text: string): Promise<unknown>;
  reply(sessionID: string, requestID: string, verdict: Verdict): Promise<unknown>;
  // With no answers, the question is dismissed.
  answer?(requestID: string, answers?: string[][]): Promise<unknown>;
}

const ignore = (): undefined => undefined;

// The agent that each session last used. A message that named none would take a session out of plan mode.
const agents = new Map<string, string | undefined>();

const gate = async (host: Host, name: string, input: Call, output?: object): Promise<void> => {
  const call = { hook_event_name: name, cwd: host.directory, takes_messages: true, input, output };
  const answer = await ask(input.sessionID, call, host.show);
  if (answer.message) await host.prompt(input.sessionID, answer.message);
  if (answer.continue === false) void host.abort(input.sessionID).catch(ignore);
  if (isRefusal(answer)) throw new Error(answer.reason);
};

const follow = async (host: Host, event: BusEvent): Promise<void> => {
  const { sessionID, id, requestID } = event.properties;
  const call = { hook_event_name: event.type, cwd: host.directory, event };
  if (/^(permission|question)\.(replied|rejected)$/.test(event.type)) endCalls(requestID);
  if (event.type === "session.idle") {
    endCalls(sessionID);
    await ask("", call, host.show);
    void listen({ ...call, takes_messages: true }).then((message) => message && host.prompt(sessionID, message)).catch(ignore);
  }
  if (event.type === "question.asked" && id && host.answer) {
    const { answers, decision } = await ask(id, call, ignore);
    if (answers ?? decision) await host.answer(id, answers);
  }
  if (event.type !== "permission.asked" || !id) return;
  const { decision } = await ask(id, call, ignore);
  if (decision) await host.reply(sessionID, id, decision === "allow" ? "once" : "reject");
};

const server = async ({ client, directory }: { client: Client; directory: string }): Promise<object> => {
  const host: Host = {
    directory,
    show: (message) => void client.tui.showToast({ body: { message, variant: "warning" } }).catch(ignore),
    prompt: (id, text) =>
      client.session.promptAsync({ path: { id }, body: { agent: agents.get(id), parts: [{ type: "text", text }] } }),
    answer: (id, answers) =>
      client._client.post({ url: `/question/${id}/${answers ? "reply" : "reject"}`, body: answers && { answers } }),
    abort: (id) => client.session.abort({ path: { id } }),
    reply: (id, permissionID, response) =>
      client.postSessionIdPermissionsPermissionId({ path: { id, permissionID }, body: { response } }),
  };
  return {
    "chat.message": ({ sessionID }: Call, output?: { message?: { agent?: string }; parts?: Partial<Part>[] }) => {
      agents.set(sessionID, output?.message?.agent);
      return gate(host, "chat.message", { sessionID, text: output?.parts?.map((part) => part.text ?? "").join("\n") });
    },
    "chat.params": ({ sessionID, agent }: Call) => gate(host, "chat.params", { sessionID, agent }),
    "tool.execute.before": (input: Call, output: object) => gate(host, "tool.execute.before", input, output),
    event: ({ event }: { event: BusEvent }) => follow(host, event),
  };
};

const subscribe = async (host: Host, context: Context): Promise<void> => {
  for await (const { type, data } of context.event.subscribe()) {
    const isOver = /^session\.execution\.(succeeded|failed|interrupted)$/.test(type);
    const metadata = data?.action === "shell" ? { command: data.resources?.join("\n") } : { paths: data?.resources };
    const properties = { ...data, permission: data?.action, tool: { callID: data?.source?.id }, metadata };
    void follow(host, { type: isOver ? "session.idle" : type, properties }).catch(ignore);
  }
};

const setup = async (context: Context): Promise<void> => {
  if (!context.tool?.hook) return;
  const host: Host = {
    directory: context.location.directory,
    show: ignore,
    prompt: (sessionID, text) => context.session.prompt({ sessionID, text }),
    abort: (sessionID) => context.session.interrupt({ sessionID }),
    reply: (sessionID, requestID, decision) => context.permission.reply({ sessionID, requestID, decision }),
  };
  await context.session.hook("prompt", ({ sessionID, prompt }) => gate(host, "chat.message", { sessionID, text: prompt?.text }));
  await context.session.hook("context", ({ sessionID, agent }) => gate(host, "chat.params", { sessionID, agent }));
  await context.tool.hook("execute.before", ({ sessionID, tool, id, input }) => {
    const call = { sessionID, tool, callID: id };
    return gate(host, "tool.execute.before", call, { args: input });
  });
  void subscribe(host, context).catch(ignore);
};

export default { id: "sb", setup, server };
