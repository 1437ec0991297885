//! Framing and signing.

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use hmac::{Hmac, Mac};
use jupyter_protocol::{Header, JupyterMessage, JupyterMessageContent, Status};
use sha2::Sha256;
use zeromq::ZmqMessage;

use super::size;

const DELIMITER: &[u8] = b"<IDS|MSG>";

pub struct Incoming {
    identities: Vec<Bytes>,
    /// Kept as it came, to be handed back as the parent of each answer.
    header: Bytes,
    pub kind: String,
    pub content: Bytes,
}

pub struct Outgoing {
    identities: Vec<Bytes>,
    parent: Bytes,
    pub kind: String,
    content: serde_json::Value,
}

impl Outgoing {
    pub fn broadcast(content: JupyterMessageContent, parent: Option<&Incoming>) -> Outgoing {
        let kind = content.message_type().to_string();
        let parent = parent.map_or(Bytes::from_static(b"{}"), |parent| parent.header.clone());
        Outgoing { identities: vec![kind.clone().into()], parent, kind, content: serde_json::json!(content) }
    }

    /// For the subscriber to this topic, whatever it is.
    pub fn under_topic(self, topic: Bytes) -> Outgoing {
        Outgoing { identities: vec![topic], ..self }
    }

    pub fn recipient(&self) -> Bytes {
        self.identities.first().cloned().unwrap_or_default()
    }

    pub fn reply(content: JupyterMessageContent, request: &Incoming) -> Outgoing {
        Outgoing::untyped_reply(content.message_type().into(), serde_json::json!(content), request)
    }

    pub fn untyped_reply(kind: String, content: serde_json::Value, request: &Incoming) -> Outgoing {
        Outgoing { identities: request.identities.clone(), parent: request.header.clone(), kind, content }
    }
}

#[derive(Clone)]
pub struct Codec {
    /// An empty key turns signing off.
    key: Option<Hmac<Sha256>>,
    session: String,
}

impl Codec {
    pub fn new(key: &str, scheme: &str) -> Result<Codec> {
        ensure!(
            key.is_empty() || scheme == "hmac-sha256",
            "the signature scheme `{scheme}` is not supported; use hmac-sha256"
        );
        let key = (!key.is_empty()).then(|| Hmac::new_from_slice(key.as_bytes())).transpose()?;
        Ok(Codec { key, session: uuid::Uuid::new_v4().to_string() })
    }

    fn digest(&self, parts: &[Bytes]) -> Option<Hmac<Sha256>> {
        self.key.clone().map(|key| parts.iter().fold(key, Mac::chain_update))
    }

    pub fn decode(&self, message: ZmqMessage) -> Result<Incoming> {
        #[derive(serde::Deserialize)]
        struct Kind {
            msg_type: String,
        }
        let mut identities = message.into_vec();
        let start = identities.iter().position(|frame| frame == DELIMITER).context("it has no delimiter")?;
        let frames = identities.split_off(start);
        let parts = frames.get(2..6).context("it has too few frames")?;
        if let Some(digest) = self.digest(parts) {
            digest.verify_slice(&hex::decode(&frames[1]).unwrap_or_default()).context("its signature is wrong")?;
        }
        let Kind { msg_type: kind } = serde_json::from_slice(&parts[0])?;
        Ok(Incoming { identities, header: parts[0].clone(), kind, content: parts[3].clone() })
    }

    pub fn encode(&self, Outgoing { identities, parent, kind, mut content }: Outgoing) -> Vec<Bytes> {
        size::shorten(&mut content, size::MOST_CONTENT_BYTES);
        let fresh = JupyterMessage::new(Status::idle(), None).header;
        let header = Header { msg_type: kind, session: self.session.clone(), ..fresh };
        let parts = [
            serde_json::json!(header).to_string().into(),
            parent,
            Bytes::from_static(b"{}"),
            content.to_string().into(),
        ];
        let signature =
            self.digest(&parts).map(|digest| hex::encode(digest.finalize().into_bytes())).unwrap_or_default();
        identities.into_iter().chain([DELIMITER.into(), signature.into()]).chain(parts).collect()
    }
}
