//! What is tried again, how soon, and for how long.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use redis::Value;

use super::{Address, Post, Remote, Request, Unanswered, locked};
use crate::protocol::Refused;

/// A silent node may have been replaced, so it is not waited on for the whole timeout at once.
const FIRST_SILENCE: Duration = Duration::from_secs(2);
/// Enough to clean up on the nodes that answer, once the time has run out.
const LAST_SILENCE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);
/// Sockets take no more than about three weeks.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(1_000_000);
/// `MOVED` and then `ASK` are normal. More than that means that the nodes disagree.
const PROMPT_REDIRECTIONS: u32 = 2;
/// The codes of temporary errors, which mean that the command did not run.
const TRY_LATER: [&str; 6] =
    ["BUSY", "LOADING", "CLUSTERDOWN", "MASTERDOWN", "TRYAGAIN", "NOREPLICAS"];

/// Why a node gave no answer.
#[derive(Clone)]
pub struct Trouble {
    /// For a person.
    pub cause: String,
    /// Whether another try may succeed.
    pub may_pass: bool,
}

impl Trouble {
    /// The error in a node's reply, if there is one.
    pub fn in_reply(node: &Address, reply: &Value) -> Option<Self> {
        let refusal = Refused::of(reply)?;
        let is_crowded = refusal.0.starts_with("ERR max number of clients");
        let may_pass = is_crowded || TRY_LATER.contains(&refusal.code());
        Some(Self { cause: format!("{node} says: {}", refusal.0), may_pass })
    }
}

pub struct Patience {
    pub timeout: Duration,
    /// Since when requests have gone without an answer.
    since: Option<Instant>,
    /// Before the next post.
    pause: Duration,
}

impl Patience {
    pub(super) fn new(timeout: Duration) -> Self {
        Self { timeout: timeout.min(LONGEST_TIMEOUT), since: None, pause: Duration::ZERO }
    }

    /// Starts the clock, unless it runs.
    fn waited(&mut self) -> Duration {
        self.since.get_or_insert_with(Instant::now).elapsed()
    }

    fn left(&mut self) -> Duration {
        let left = self.timeout.checked_sub(self.waited() + self.pause);
        left.unwrap_or(LAST_SILENCE.min(self.timeout))
    }

    /// Each try may stay unanswered for twice as long as the last, so that a slow command gets its
    /// time. It may use one part in `share` of what is left.
    pub(super) fn post(&mut self, node: Address, share: u32) -> Post {
        let silence = self.waited().max(FIRST_SILENCE).min(self.left() / share);
        Post::new(node, self.pause, silence, self.left() / share)
    }
}

type Outcome = Result<Value, Unanswered>;

/// A request that has no answer yet.
#[derive(Default)]
struct Pending {
    place: usize,
    /// Where `MOVED` or `ASK` has sent it.
    redirection: Option<Address>,
    is_asking: bool,
}

impl Pending {
    /// Returns the number of replies to expect.
    fn write(&self, request: &Request, post: &mut Post) -> usize {
        let word = |word, is_wanted: bool| is_wanted.then(|| redis::cmd(word));
        let [multi, exec] = ["MULTI", "EXEC"].map(|name| word(name, request.is_transaction));
        let earlier = post.awaited;
        for (index, command) in multi.iter().chain(&request.commands).chain(&exec).enumerate() {
            // It holds for one command, or for a transaction.
            let asking = word("ASKING", self.is_asking && (index == 0 || exec.is_none()));
            asking.iter().chain([command]).for_each(|command| post.push(command));
        }
        post.awaited - earlier
    }

    fn reply(&self, request: &Request, mut replies: Vec<Value>) -> Value {
        let error = replies.iter().position(|reply| matches!(reply, Value::ServerError(_)));
        if error.is_some() || request.is_transaction || request.commands.len() == 1 {
            return replies.swap_remove(error.unwrap_or(replies.len() - 1));
        }
        let asking = usize::from(self.is_asking);
        Value::Array(replies.into_iter().skip(asking).step_by(asking + 1).collect())
    }
}

impl Remote {
    /// An outcome for each request, in their order, though they may run in any. The server's own
    /// errors are replies.
    pub async fn send(&mut self, requests: &[Request]) -> Vec<Outcome> {
        let mut outcomes = vec![Ok(Value::Nil); requests.len()];
        let mut pending: Vec<_> =
            (0..requests.len()).map(|place| Pending { place, ..Pending::default() }).collect();
        let (mut tries, mut earlier_cause) = (0, None);
        while !pending.is_empty() {
            let trouble = match self.consult_sentinels(tries > 0).await {
                Ok(()) => self.try_once(requests, &mut pending, &mut outcomes).await,
                Err(trouble) => Some(trouble),
            };
            let Some(Trouble { mut cause, may_pass }) = trouble else { break };
            tries += 1;
            let is_prompt = tries <= PROMPT_REDIRECTIONS
                && pending.iter().all(|request| request.redirection.is_some());
            let waited = self.patience.waited();
            let pause = if is_prompt { Duration::ZERO } else { waited.min(LONGEST_PAUSE) };
            if may_pass && waited + pause < self.patience.timeout {
                self.patience.pause = pause;
                // A short last try may go unanswered for lack of time, and so hide the real cause.
                let is_short = self.patience.left() < FIRST_SILENCE;
                earlier_cause = (is_short && !is_prompt).then_some(cause);
                continue;
            } else if may_pass {
                let (told, waited) = (earlier_cause.take().unwrap_or(cause), waited.as_secs_f64());
                cause = format!("{}; gave up after {waited:.1}s", told.trim_end_matches('.'));
            }
            let failure = Err(Unanswered { cause, is_in_doubt: false });
            pending.drain(..).for_each(|request| outcomes[request.place] = failure.clone());
        }
        if outcomes.iter().all(Result::is_ok) {
            self.patience.since = None;
        }
        outcomes
    }

    pub(super) async fn exchange(&mut self, posts: Vec<Post>) -> Vec<Post> {
        self.patience.pause = Duration::ZERO;
        self.mailbox.exchange(posts).await
    }

    /// Sends everything before it waits for anything. Says why some requests are still pending.
    async fn try_once(
        &mut self,
        requests: &[Request],
        pending: &mut Vec<Pending>,
        outcomes: &mut [Outcome],
    ) -> Option<Trouble> {
        // A second silence is not a dead connection's, and a lone server has no successor to find.
        let is_only_slow =
            self.patience.waited() >= FIRST_SILENCE && locked(&self.routes).is_alone();
        let mut batches = BTreeMap::new();
        for mut one in pending.drain(..) {
            let request = &requests[one.place];
            let node = request.node.clone().or(one.redirection.take());
            let node = node.unwrap_or_else(|| locked(&self.routes).owner(request.slot));
            let (post, batch) = batches
                .entry(node.clone())
                .or_insert_with(|| (self.patience.post(node, 1), vec![]));
            post.is_repeatable &= request.is_repeatable;
            post.is_last_try = is_only_slow || !post.is_repeatable;
            batch.push((one.write(request, post), one));
        }
        let (posts, batches): (Vec<_>, Vec<_>) = batches.into_values().unzip();
        let mut hindrance = None;
        for (post, batch) in self.exchange(posts).await.into_iter().zip(batches) {
            if post.trouble.is_some() {
                locked(&self.routes).doubt(&post.node);
            }
            let mut replies = post.replies.into_iter();
            for (count, one) in batch {
                let (place, request) = (one.place, &requests[one.place]);
                let (own, mut next) =
                    (Vec::from_iter(replies.by_ref().take(count)), Pending::default());
                let trouble = if own.len() == count {
                    let reply = one.reply(request, own);
                    let trouble = self.judge(&post.node, request, &reply, &mut next);
                    outcomes[place] = Ok(reply);
                    trouble
                } else {
                    let trouble = post.trouble.clone().expect("a post is answered, or has trouble");
                    let is_in_doubt = post.was_sent && !request.is_repeatable;
                    outcomes[place] = Err(Unanswered { cause: trouble.cause.clone(), is_in_doubt });
                    (trouble.may_pass && !is_in_doubt).then_some(trouble)
                };
                pending.extend(trouble.is_some().then_some(Pending { place, ..next }));
                hindrance = trouble.or(hindrance);
            }
        }
        hindrance
    }

    /// The trouble, if the reply means that the request did not run and should be sent again.
    fn judge(
        &self,
        node: &Address,
        request: &Request,
        reply: &Value,
        next: &mut Pending,
    ) -> Option<Trouble> {
        let (refusal, trouble) = (Refused::of(reply)?, Trouble::in_reply(node, reply)?);
        let mut routes = locked(&self.routes);
        match refusal.code() {
            code @ ("MOVED" | "ASK") => {
                let (host, port) = refusal.0.split(' ').nth(2)?.rsplit_once(':')?;
                let target = node.neighbour(host, port.parse().ok()?);
                next.is_asking = code == "ASK";
                routes.assign(request.slot.filter(|_| !next.is_asking), &target);
                next.redirection = Some(target);
            }
            "CLUSTERDOWN" => routes.doubt(node),
            "READONLY" if routes.has_sentinels() => {}
            _ if trouble.may_pass => {}
            "ERR" if refusal.0.contains("unknown command") => {
                routes.forget_module();
                return None;
            }
            _ => return None,
        }
        Some(Trouble { may_pass: true, ..trouble })
    }
}
