//! Access points.

use async_trait::async_trait;
use aws_sdk_efs::types as sdk;
use aws_sdk_efs::types::LifeCycleState;
use fitout_plan::kinds::access_point::{Answer, Read, Write};
use fitout_plan::live::{AccessPoint, AccessPointSettings, Tags};
use fitout_plan::{Fault, Reads, Receipt, Writes};

use super::{GONE, read_tags, write_tags};
use crate::Aws;
use crate::errors::Outcome;
use crate::wire::{built, filled, text};

/// The CSI driver may have made thousands, and EFS throttles early.
const LARGEST_PAGE: i32 = 1000;

#[async_trait]
impl Reads<Read> for Aws {
    type Answer = Answer;

    async fn read(&self, read: &Read) -> Result<Answer, Fault> {
        Ok(match read {
            Read::On { file_system } => Answer::On(self.access_points(file_system).await?),
        })
    }
}

#[async_trait]
impl Writes<Write> for Aws {
    async fn write(&self, write: &Write) -> Result<Receipt, Fault> {
        match write {
            Write::Create { file_system, token, settings, tags } => {
                self.create_access_point(file_system, token, settings, tags).await?
            }
            Write::Delete { id, .. } => self.delete_access_point(id).await?,
            Write::Retag { id, edit, .. } => {
                self.retag_in_efs(id, edit, &["FileSystemNotFound", "AccessPointNotFound"]).await?
            }
        }
        Ok(None)
    }
}

impl Aws {
    async fn access_points(&self, id: &str) -> Result<Vec<AccessPoint>, Fault> {
        let pages = self
            .clients
            .efs()
            .describe_access_points()
            .file_system_id(id)
            .max_results(LARGEST_PAGE)
            .into_paginator()
            .items()
            .send();
        let reply = self.call("elasticfilesystem:DescribeAccessPoints", id, pages.try_collect()).await;
        let points = reply.unless(GONE)?.into_iter().flatten();
        Ok(points.filter(|point| point.life_cycle_state != Some(LifeCycleState::Deleted)).map(access_point).collect())
    }

    async fn create_access_point(
        &self,
        id: &str,
        token: &str,
        settings: &AccessPointSettings,
        tags: &Tags,
    ) -> Result<(), Fault> {
        let user = settings.user.map(|(uid, gid)| {
            let secondary = filled(settings.secondary_gids.iter().copied());
            built(sdk::PosixUser::builder().uid(uid).gid(gid).set_secondary_gids(secondary).build())
        });
        let creation = settings.creation.as_ref().map(|(uid, gid, mode)| {
            built(sdk::CreationInfo::builder().owner_uid(*uid).owner_gid(*gid).permissions(mode).build())
        });
        let root = sdk::RootDirectory::builder().path(&settings.path).set_creation_info(creation.transpose()?);
        let request = (self.clients.efs().create_access_point())
            .file_system_id(id)
            .client_token(token)
            .set_posix_user(user.transpose()?)
            .root_directory(root.build())
            .set_tags(write_tags(tags)?);
        self.call("elasticfilesystem:CreateAccessPoint", id, request.send()).await.done()
    }

    async fn delete_access_point(&self, id: &str) -> Result<(), Fault> {
        let request = self.clients.efs().delete_access_point().access_point_id(id);
        self.call("elasticfilesystem:DeleteAccessPoint", id, request.send()).await.done_or(&["AccessPointNotFound"])
    }
}

fn access_point(live: sdk::AccessPointDescription) -> AccessPoint {
    let (user, root) = (live.posix_user(), live.root_directory());
    let settings = AccessPointSettings {
        path: root.and_then(|root| root.path()).unwrap_or("/").into(),
        user: user.map(|user| (user.uid, user.gid)),
        secondary_gids: user.iter().flat_map(|user| user.secondary_gids()).copied().collect(),
        creation: (root.and_then(|root| root.creation_info()))
            .map(|info| (info.owner_uid, info.owner_gid, info.permissions.clone())),
    };
    AccessPoint {
        tags: read_tags(live.tags()),
        id: text(live.access_point_id),
        arn: text(live.access_point_arn),
        client_token: text(live.client_token),
        state: text(live.life_cycle_state),
        settings,
    }
}
