// For Pi.
import { type Answer, ask, endCalls, isRefusal, listen } from "./ask.js";

interface Event {
  type: string;
  source?: string;
  text?: string;
  toolName?: string;
  toolCallId?: string;
  input?: unknown;
}

interface Context {
  cwd: string;
  hasUI: boolean;
  model?: { contextWindow?: number };
  signal?: AbortSignal;
  sessionManager: { getSessionId(): string; getSessionFile(): string | undefined };
  ui: { notify(message: string, level: "warning"): void };
  abort(): void;
}

interface Pi {
  sendUserMessage(text: string, options: { deliverAs: "steer" }): void;
  on(name: string, handler: (event: Event, context: Context) => Promise<object | void>): void;
}

const describe = ({ type, source, text, toolName, toolCallId, input }: Event, context: Context): object => ({
  hook_event_name: type,
  session_id: context.sessionManager.getSessionId(),
  transcript_path: context.sessionManager.getSessionFile(),
  cwd: context.cwd,
  has_ui: context.hasUI,
  context_window: context.model?.contextWindow,
  // A prompt among them was not typed.
  arguments: type === "input" ? process.argv : undefined,
  event: { type, source, text, toolName, toolCallId, input },
});

const pass = async (event: Event, context: Context): Promise<Answer> => {
  const id = context.sessionManager.getSessionId();
  const show = (message: string): void =>
    context.hasUI ? context.ui.notify(message.trim(), "warning") : console.error(message.trim());
  // Esc ends the wait.
  const { signal } = context;
  const end = (): void => endCalls(id);
  signal?.addEventListener("abort", end);
  return ask(id, describe(event, context), show).finally(() => signal?.removeEventListener("abort", end));
};

export default (pi: Pi): void => {
  const gate = async (event: Event, context: Context): Promise<Answer> => {
    const answer = await pass(event, context);
    if (answer.message) pi.sendUserMessage(answer.message, { deliverAs: "steer" });
    return answer;
  };
  pi.on("input", async (event, context) => ({ action: isRefusal(await pass(event, context)) ? "handled" : "continue" }));
  // It comes before each request to the model.
  pi.on("context", async (event, context) => {
    if (isRefusal(await gate(event, context))) context.abort();
  });
  pi.on("tool_call", async (event, context) => {
    const answer = await gate(event, context);
    if (isRefusal(answer)) return { block: true, reason: answer.reason, terminate: answer.continue === false };
  });
  pi.on("agent_end", async (event, context) => {
    await pass(event, context);
    if (!context.hasUI) return;
    void listen(describe(event, context)).then((message) => message && pi.sendUserMessage(message, { deliverAs: "steer" }));
  });
  pi.on("session_shutdown", async (event, context) => {
    endCalls("listener");
    await pass(event, context);
  });
};
