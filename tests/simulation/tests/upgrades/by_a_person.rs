//! `apply` takes a stack through two minors.

use fitout_plan::live::{ObjectKind, ObjectRef};
use fitout_simulation::world::{Fate, Limit, MINUTE, Outage, Protection, SECOND, Shows, THEIRS};
use fitout_simulation::{commands, on_paused_clock};

use crate::site::{Site, TWO_MINORS, document, file};

async fn upgrading(fates: &[Fate]) -> Site {
    let mut site = Site::new();
    site.set_up(&document(34)).await;
    site.world(|world| world.control_plane.fates.extend(fates));
    site.stage.start_apply(file(&document(36)), commands::TIMEOUT);
    site
}

/// What the apply has left undone.
async fn ending(site: &mut Site) -> Vec<String> {
    site.until(|site| site.stage.running().next().is_none()).await;
    site.stage.applies[0].reasons.take().expect("it has ended by itself")
}

#[test]
fn two_minors_go_in_one_apply_and_in_order_whatever_the_apiserver_does() {
    let rough = |shows, outage| Fate { shows, outage: Some(outage), deletes_leases: true, ..Fate::default() };
    let (stall, refusal) = (Outage::Stalls(35 * SECOND), Outage::Refuses(35 * SECOND));
    for fates in [
        [Fate::default(); 2],
        [rough(Shows::Early, stall), rough(Shows::Late, refusal)],
        [rough(Shows::Early, refusal), rough(Shows::Late, stall)],
    ] {
        on_paused_clock(0, async {
            let mut site = upgrading(&fates).await;
            assert_eq!(ending(&mut site).await, [""; 0], "\n{}", site.trace());
            site.assert_steps(&TWO_MINORS);
            assert!(site.is_on(36));
        });
    }
}

#[test]
fn a_failed_update_ends_the_apply_although_its_version_showed_and_the_next_tries_again() {
    on_paused_clock(0, async {
        let mut site = upgrading(&[Fate { fails: true, shows: Shows::Early, ..Fate::default() }]).await;
        let undone = ending(&mut site).await.join("\n");
        assert!(undone.contains("EniLimitReached"), "{undone}\n{}", site.trace());
        site.assert_steps(&TWO_MINORS[..2]);
        site.apply(&document(36)).await;
        site.assert_steps(&[&TWO_MINORS[..2], &TWO_MINORS[1..]].concat());
    });
}

#[test]
fn an_insight_that_turns_red_during_the_step_before_stops_the_upgrade() {
    on_paused_clock(0, async {
        let mut site = upgrading(&[]).await;
        site.until(|site| !site.steps().is_empty()).await;
        site.world(|world| world.control_plane.has_red_insight = true);
        let undone = ending(&mut site).await.join("\n");
        assert!(undone.contains("\"Deprecated APIs\" is ERROR"), "{undone}\n{}", site.trace());
        site.assert_steps(&TWO_MINORS[..1]);
    });
}

#[test]
fn groups_and_add_ons_catch_up_with_an_upgrade_by_hand() {
    on_paused_clock(0, async {
        let mut site = Site::new();
        site.set_up(&document(34)).await;
        site.world(|world| world.move_control_plane(35).unwrap());
        site.until(|site| site.world(|world| world.control_plane.minor == 35)).await;
        site.apply(&document(35)).await;
        assert!(site.is_on(35), "\n{}", site.trace());
        assert_eq!(site.world(|world| world.addons_unfit_for(35).count()), 0, "\n{}", site.trace());
    });
}

#[test]
fn after_a_kill_at_any_write_the_next_apply_takes_each_step_that_is_left_once() {
    let is_killed_after = |count| {
        on_paused_clock(0, async {
            let mut site = upgrading(&[]).await;
            let is_killed = site.stage.applies[0].kill_after_write(count).await;
            site.apply(&document(36)).await;
            site.assert_steps(&TWO_MINORS);
            assert!(site.is_on(36), "\n{}", site.trace());
            is_killed
        })
    };
    let kills = (1..).take_while(|count| is_killed_after(*count)).count();
    assert!(kills >= TWO_MINORS.len(), "only {kills} kills");
}

#[test]
fn nothing_follows_a_version_that_may_show_early_while_the_updates_cannot_be_read() {
    on_paused_clock(0, async {
        let mut site = Site::new();
        site.set_up(&document(34)).await;
        let account = ObjectRef::new(ObjectKind::ServiceAccount, Some("default"), "account");
        site.world(|world| {
            world.control_plane.fates.push_back(Fate { lasts: 10 * MINUTE, shows: Shows::Early, ..Fate::default() });
            world.control_plane.hides_updates = true;
            world.store(account.clone(), None);
            world.move_control_plane(35).unwrap();
        });
        site.stage.wait(6 * MINUTE).await;
        let undone = site.stage.apply(file(&document(35))).await.join("\n");
        for address in ["ClusterVersion/demo", "NodeGroup/main", "Addon/kube-proxy"] {
            let reason = format!("{address}: the control plane is being updated, and may not have the 1.35");
            assert!(undone.contains(&reason), "{undone}\n{}", site.trace());
        }
        site.assert_steps(&[]);
        assert!(site.world(|world| world.objects.contains_key(&account)), "\n{}", site.trace());

        site.stage.wait(5 * MINUTE).await;
        site.apply(&document(35)).await;
        assert!(site.is_on(35), "\n{}", site.trace());
    });
}

#[test]
fn checks_that_have_aged_in_the_wait_for_health_are_made_again() {
    on_paused_clock(0, async {
        // The control plane's change is then the plan's only one.
        let without_coredns = |minor| {
            let mut document = document(minor);
            document["addons"].as_object_mut().unwrap().remove("coredns");
            document
        };
        let mut site = Site::new();
        site.set_up(&without_coredns(34)).await;
        let set_status = |site: &Site, status: &str| {
            site.world(|world| {
                let addon = world.addons.get_mut("kube-proxy").unwrap();
                (addon.live.status, addon.due) = (status.into(), 60 * MINUTE);
            })
        };
        set_status(&site, "UPDATING");
        site.stage.start_apply(file(&without_coredns(35)), commands::TIMEOUT);
        site.stage.wait(MINUTE).await;
        site.world(|world| {
            world.apps[0].budgets = vec![Protection::new(Limit::MinAvailable(3), 0)];
            world.stir();
        });
        set_status(&site, "ACTIVE");
        let undone = ending(&mut site).await.join("\n");
        assert!(undone.contains("cannot be evicted"), "{undone}\n{}", site.trace());
        site.assert_steps(&[]);
    });
}

#[test]
fn others_groups_have_until_the_next_minor_is_due_to_follow_the_last() {
    on_paused_clock(0, async {
        let mut site = Site::new();
        site.set_up(&document(34)).await;
        site.world(|world| {
            let mut live = world.groups.values().next().unwrap().live.clone();
            let settings = &mut live.settings;
            (settings.tags, settings.labels, settings.template, settings.scaling) = Default::default();
            settings.name = THEIRS.into();
            world.groups.entry(THEIRS.into()).or_default().live = live;
            world.control_plane.others_lag = true;
        });
        site.stage.start_apply(file(&document(36)), commands::TIMEOUT);
        // The second leg has been planned by then.
        site.until(|site| site.steps().len() == 4).await;
        site.world(|world| {
            assert_eq!(world.groups[THEIRS].minor(), 34);
            world.control_plane.others_lag = false;
            world.stir();
        });
        assert_eq!(ending(&mut site).await, [""; 0], "\n{}", site.trace());
        site.assert_steps(&TWO_MINORS);
    });
}
