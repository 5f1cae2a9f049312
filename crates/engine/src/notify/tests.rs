use fitout_plan::{Action, Address, Change, Cost, Difference, KindId, Shown};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::batch::MOST_OF_AN_EVENT;
use super::*;
use crate::summary::ChangeSummary;

#[derive(Clone, Copy, Default)]
enum Mood {
    #[default]
    Accepts,
    Fails,
    Refuses,
    Hangs,
}

#[derive(Clone, Default)]
struct Chat {
    mood: Arc<Mutex<Mood>>,
    posts: Arc<Mutex<Vec<(Instant, Value)>>>,
}

#[async_trait]
impl Receiver for Chat {
    async fn post(&self, body: String) -> Result<(), Undelivered> {
        self.posts.lock().push((Instant::now(), serde_json::from_str(&body).unwrap()));
        let mood = *self.mood.lock();
        match mood {
            Mood::Accepts => Ok(()),
            Mood::Hangs => std::future::pending().await,
            _ => Err(Undelivered { reason: "no".into(), is_final: matches!(mood, Mood::Refuses) }),
        }
    }
}

fn start(mood: Mood) -> (Notifier, Chat) {
    let chat = Chat { mood: Arc::new(mood.into()), ..Chat::default() };
    (Notifier::start(chat.clone()), chat)
}

fn repair(name: &str) -> Notice {
    let difference = Difference { field: "tags".into(), from: Shown::of("hunter2"), to: Shown::Absent };
    let change = Change { differences: vec![difference], ..Change::new(Action::Update, Cost::Safe) };
    let summary = ChangeSummary::new(&Address::new(KindId::IamRole, name), &change, None, true);
    Notice::repaired("r/c/s", &ChangeSummary { edited_by: Some("ann".into()), ..summary })
}

async fn wait(seconds: u64) {
    sleep(Duration::from_secs(seconds)).await
}

#[tokio::test(start_paused = true)]
async fn the_first_is_prompt_and_the_rest_are_merged_and_paced() {
    let (began, (notifier, chat)) = (Instant::now(), start(Mood::Accepts));
    for _ in 0..40 {
        notifier.tell(repair("a"));
        sleep(Duration::from_millis(1100)).await;
    }
    wait(556).await;
    notifier.tell(repair("b"));
    wait(600).await;
    let posts = chat.posts.lock();
    let told = posts.iter().map(|(at, body)| ((*at - began).as_secs(), body["notices"][0]["count"].as_u64().unwrap()));
    assert_eq!(Vec::from_iter(told), [(2, 2), (32, 28), (62, 10), (602, 1)]);
    assert_eq!(posts[0].1["text"], "fitout r/c/s: repaired: update IamRole/a (tags), edited by ann, 2 times");
    assert!(!posts[0].1.to_string().contains("hunter2"));
}

#[tokio::test(start_paused = true)]
async fn a_flood_is_counted_and_crowds_out_no_failure() {
    let (notifier, chat) = start(Mood::Accepts);
    (0..5000).for_each(|n| notifier.tell(repair(&format!("{n}{}", "x".repeat(1000)))));
    notifier.tell(Notice::failed("r/c/s", None, "<!here>"));
    assert!(notifier.flush().await);
    let body = &chat.posts.lock()[0].1;
    assert_eq!(body["notices"].as_array().unwrap().len(), MOST_OF_AN_EVENT + 1);
    assert_eq!([&body["omitted"], &body["notices"][0]["reason"]], [&json!(5000 - MOST_OF_AN_EVENT), &json!("<!here>")]);
    let text = body["text"].as_str().unwrap();
    assert!(text.starts_with("fitout r/c/s: failed: &lt;!here&gt;\n") && text.len() < 4000, "{text}");
    assert!(text.ends_with(&format!("and {} more", 5000 - (text.lines().count() - 2))), "{text}");
}

#[tokio::test(start_paused = true)]
async fn a_receiver_that_is_away_is_tried_ever_less_often_and_misses_nothing() {
    for mood in [Mood::Fails, Mood::Hangs] {
        let (notifier, chat) = start(mood);
        notifier.tell(repair("a"));
        wait(3600).await;
        notifier.tell(repair("b"));
        *chat.mood.lock() = Mood::Accepts;
        wait(600).await;
        assert!(notifier.flush().await);
        let posts = chat.posts.lock();
        assert!((10..25).contains(&posts.len()), "{}", posts.len());
        let last = &posts.last().unwrap().1["notices"];
        assert_eq!([&last[0]["address"], &last[1]["address"]], ["IamRole/a", "IamRole/b"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_message_that_is_refused_for_good_is_not_sent_again() {
    let (notifier, chat) = start(Mood::Refuses);
    notifier.tell(repair("a"));
    wait(3600).await;
    assert!(!notifier.flush().await);
    assert_eq!(chat.posts.lock().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn an_exit_waits_for_no_pace_and_only_briefly_for_the_receiver() {
    for (mood, delivered, took) in
        [(Mood::Accepts, true, Duration::ZERO), (Mood::Fails, false, Duration::ZERO), (Mood::Hangs, false, FLUSH_LIMIT)]
    {
        let (began, (notifier, chat)) = (Instant::now(), start(mood));
        notifier.tell(repair("a"));
        assert_eq!((notifier.flush().await, began.elapsed(), chat.posts.lock().len()), (delivered, took, 1));
    }
}
