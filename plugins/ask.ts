// Written by `sb hooks install`, and removed by `sb hooks uninstall`.
// This agent has no command hooks, so this plugin passes its calls to `sb hook`.
import { type ChildProcess, spawn } from "node:child_process";
import { createInterface } from "node:readline";

const COMMAND: string = "sb hook";
const FAILS_CLOSED: boolean = false;

export interface Answer {
  decision?: "allow" | "deny";
  continue?: boolean;
  reason?: string;
  systemMessage?: string;
  // From the operator, for the model.
  message?: string;
  // For each of the agent's questions.
  answers?: string[][];
}

// The calls that wait, each under its session or its permission prompt.
const waiting = new Map<ChildProcess, string>();

export const endCalls = (key: string | undefined): void => waiting.forEach((owner, child) => owner === key && child.kill());

export const isRefusal = (answer: Answer): boolean => answer.continue === false || answer.decision === "deny";

// `show` tells the user that a call is held, and why one was refused.
export const ask = (key: string, call: object, show: (message: string) => void, flags = ""): Promise<Answer> =>
  new Promise<Answer>((resolve) => {
    const child = spawn("/bin/sh", ["-c", `exec ${COMMAND} ${flags}`]);
    const printed: Buffer[] = [];
    const fail = (): void => {
      const reason = "sb could not check this step";
      // A call that was ended while it waited was never approved.
      resolve(FAILS_CLOSED || child.killed ? { continue: false, reason } : { systemMessage: reason });
    };
    waiting.set(child, key);
    child.stdout.on("data", (chunk: Buffer) => printed.push(chunk));
    createInterface(child.stderr).on("line", show);
    child.stdin.on("error", () => undefined);
    child.on("error", fail);
    child.on("close", (code) => {
      waiting.delete(child);
      try {
        return code === 0 ? resolve(JSON.parse(Buffer.concat(printed).toString() || "{}") as Answer) : fail();
      } catch {
        fail();
      }
    });
    child.stdin.end(JSON.stringify(call));
  }).then((answer) => {
    const message = answer.systemMessage ?? answer.reason;
    if (message) show(message);
    return answer;
  });

// Waits beside an idle agent until the operator has a message for it. It never keeps the agent from exiting.
export const listen = async (call: object): Promise<string | undefined> => {
  const answer = ask("listener", call, () => undefined, "--background");
  for (const [child, key] of waiting) {
    const handles = [child, child.stdin, child.stdout, child.stderr] as ({ unref?(): void } | null)[];
    if (key === "listener") handles.forEach((handle) => handle?.unref?.());
  }
  return (await answer).message;
};
