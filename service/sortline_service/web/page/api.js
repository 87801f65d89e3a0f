// Calls the daemon, once or over and over.

import { useEffect, useRef, useState } from "./vendor/htm-preact.js";

const READ_MS = 20_000;

// The page's frame sets this. It asks for a sign-in, and tells whether there was one.
export const prompts = { signIn: async () => false };

export function address(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== "" && value != null);
  return `/api/v1/${path}${given.length ? `?${new URLSearchParams(given)}` : ""}`;
}

async function call(url, options) {
  const response = await fetch(url, options).catch(() => Promise.reject({ code: "unreachable" }));
  const answer = response.status === 204 ? null : await response.json().catch(() => Promise.reject({ code: "unreachable" }));
  if (!response.ok) throw answer;
  return answer;
}

export const get = (url, timeout = READ_MS) => call(url, { signal: AbortSignal.timeout(timeout) });

// A file goes as it is, and anything else as JSON.
export async function send(method, url, body) {
  const json = { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
  try {
    return await call(url, { method, ...(body instanceof Blob ? { body } : json) });
  } catch (problem) {
    if (!["sign_in", "role"].includes(problem.code)) throw problem;
    if (await prompts.signIn(problem)) return send(method, url, body);
    throw { code: "cancelled" };
  }
}

// Gives the latest answer, and a way to ask again. It keeps the old answer while a new one is on its way.
export function useGet(url, { every, timeout, when } = {}) {
  const [answer, setAnswer] = useState({});
  const [round, setRound] = useState(0);
  const latest = useRef({ asked: 0, shown: 0 }).current;
  latest.url = url;
  useEffect(() => {
    let timer, wanted = true;
    async function ask() {
      if (!(every && document.hidden)) {
        const turn = ++latest.asked;
        const next = await get(url, timeout).then((data) => ({ data, problem: null }), (problem) => ({ problem }));
        // On a slow network the next question may have left already. This answer is still better than none.
        if (latest.url === url && turn > latest.shown) {
          latest.shown = turn;
          setAnswer((last) => ({ ...last, ...next }));
        }
      }
      if (wanted && every) timer = setTimeout(ask, every);
    }
    if (url) ask();
    return () => { wanted = false; clearTimeout(timer); };
  }, [url, when, round]);
  return { ...answer, again: () => setRound((last) => last + 1) };
}

// A list that comes in pages.
export function usePages(path, query = {}, when) {
  const url = (cursor) => address(path, { ...query, limit: 50, cursor });
  const first = useGet(url(), { when });
  const [later, setLater] = useState({});
  const pages = first.data ? [first.data, ...(later.after === first.data ? later.pages : [])] : [];
  const next = pages.at(-1)?.next;
  const more = async () => setLater({ after: first.data, pages: [...pages.slice(1), await get(url(next))] });
  return { ...first, items: first.problem ? undefined : first.data && pages.flatMap((page) => page.items), more: next != null && more };
}

// For a button or a form: `run` notes whether its work is going on, and what went wrong.
export function useWork() {
  const [state, setState] = useState({});
  async function run(work) {
    setState({ busy: true });
    try {
      await work();
      setState({ done: true });
    } catch (problem) {
      setState(problem.code === "cancelled" ? {} : { problem });
    }
  }
  return { ...state, run, clear: () => setState({}) };
}
