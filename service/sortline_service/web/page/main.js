// Asks the daemon a few times a second, and passes the buttons on.

import { byId, showParts, showPicture, showStatus, showUnknown } from "./view.js";

const POLL_MS = 300;
const SILENT_MS = 1500;
const ORDER_MS = 5000;

let signedIn = false;
let shownPicture = null;
let refusals = [];
let afterSignIn = null;

async function call(path, { body, post = Boolean(body) } = {}) {
  const response = await fetch(`/api/v1/${path}`, {
    method: post ? "POST" : "GET",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(post ? ORDER_MS : SILENT_MS),
  });
  const answer = response.status === 204 ? null : await response.json();
  if (!response.ok) throw Object.assign(new Error(answer.detail), { status: response.status });
  return answer;
}

function setSignedIn(value) {
  signedIn = value;
  byId("account").textContent = value ? "Sign out" : "Sign in";
}

async function poll() {
  try {
    const [status, parts] = await Promise.all([call("status"), call("parts?limit=8")]);
    setSignedIn(status.signed_in);
    showStatus(status, refusals);
    showParts(parts.items);
    if (status.picture !== null && status.picture !== shownPicture) {
      const picture = await call("picture");
      await showPicture(picture);
      shownPicture = picture.part.id;
    }
  } catch (error) {
    if (error.status === 401) {
      setSignedIn(false);
      showUnknown("Sign in to watch", []);
    } else {
      showUnknown("No connection", ["This page has lost the line, and shows old figures. Check the PC and the network."]);
    }
  }
  setTimeout(poll, POLL_MS);
}

async function order(action) {
  refusals = [];
  try {
    showStatus(await call(action, { post: true }), refusals);
  } catch (error) {
    if (error.status === 401) return askToken(action);
    refusals = [error.status ? error.message : "The order may not have reached the line."];
    setTimeout(() => (refusals = []), 2 * ORDER_MS);
  }
}

function askToken(action) {
  afterSignIn = action;
  byId("sign-in-problem").textContent = "";
  byId("sign-in").showModal();
}

async function signIn(event) {
  event.preventDefault();
  try {
    await call("auth/login", { body: { token: event.target.token.value } });
  } catch (error) {
    byId("sign-in-problem").textContent = error.message;
    return;
  }
  event.target.reset();
  byId("sign-in").close();
  if (afterSignIn) await order(afterSignIn);
}

async function useLink() {
  const key = new URLSearchParams(location.hash.slice(1)).get("key");
  if (!key) return;
  history.replaceState(null, "", location.pathname);
  await call("auth/login", { body: { token: key } }).catch(() => {}); // a used link still shows the page
}

byId("start").onclick = () => order("line/start");
byId("dry-run").onclick = () => order("line/dry-run");
byId("stop").onclick = () => order("line/stop");
byId("alarms").onclick = ({ target }) => target.dataset.alarm && order(`alarms/${target.dataset.alarm}/acknowledge`);
byId("account").onclick = () => (signedIn ? call("auth/logout", { post: true }) : askToken(null));
byId("cancel").onclick = () => byId("sign-in").close();
document.querySelector("#sign-in form").onsubmit = signIn;
window.onhashchange = useLink;

await useLink();
poll();
