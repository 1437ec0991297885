//! A digest of the headers that a C source includes. Compiled code is reused only while that stays the same.

use std::collections::HashSet;
use std::path::PathBuf;

use sha2::{Digest, Sha256};

/// Past either of these, the source is simply compiled each time.
const MOST_FILES: usize = 4096;
const MOST_FILE_BYTES: u64 = 64 << 20;

/// `None` if the files cannot be known without compiling, as when a macro names one. Headers are looked for beside the
/// file that includes them, and in `folders`. One that is in no such place counts too, in case it appears there.
pub(crate) fn digest(source: &str, folders: &[PathBuf]) -> Option<[u8; 32]> {
    let (mut digest, mut seen) = (Sha256::new(), HashSet::new());
    let places = |name: String| folders.iter().map(move |folder| folder.join(&name));
    let mut waiting: Vec<PathBuf> = names_in(source)?.into_iter().flat_map(places).collect();
    while let Some(path) = waiting.pop() {
        let Some(real) = path.canonicalize().ok().filter(|real| real.is_file()) else {
            digest.update(b"absent");
            continue;
        };
        digest.update(Sha256::digest(real.as_os_str().as_encoded_bytes()));
        // Through a link, one file can have different neighbours.
        if !seen.insert((real.clone(), path.parent()?.canonicalize().ok()?)) {
            continue;
        } else if seen.len() > MOST_FILES || real.metadata().ok()?.len() > MOST_FILE_BYTES {
            return None;
        }
        let contents = std::fs::read(&real).ok()?;
        digest.update(Sha256::digest(&contents));
        for name in names_in(&String::from_utf8_lossy(&contents))? {
            waiting.extend([path.with_file_name(&name)].into_iter().chain(places(name)));
        }
    }
    Some(digest.finalize().into())
}

/// It may find too many, since it follows no `#if` and skips no comment, but never too few.
fn names_in(text: &str) -> Option<Vec<String>> {
    let text = text.replace("\\\r\n", "").replace("\\\n", "");
    let mut names = vec![];
    for directive in text.split(['\n', '\r']).filter_map(|line| Some(line.split_once('#')?.1)) {
        for word in ["include", "embed"] {
            for (at, _) in directive.match_indices(word) {
                let (before, after) = (directive[..at].trim_end(), &directive[at + word.len()..]);
                if !(before.is_empty() || before.ends_with("*/") || before.ends_with("__has_")) {
                    continue;
                }
                let after = after.trim_start_matches("_next").trim_start_matches([' ', '\t', '(']);
                names.push(after.strip_prefix(['"', '<'])?.split_once(['"', '>'])?.0.to_string());
            }
        }
    }
    Some(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_to_name_a_header_is_found_or_gives_up() {
        let found = |text| names_in(text).map(|names| names.join(" "));
        assert_eq!(found("#include \"a.h\"\n  #  include<b/c.h> // include d\n").unwrap(), "a.h b/c.h");
        assert_eq!(found("#/**/include \\\r\n \"include.h\"\r#include_next <e>").unwrap(), "include.h e");
        assert_eq!(found("#if __has_include(\"a.h\") || __has_include (<b.h>)").unwrap(), "a.h b.h");
        assert_eq!(found("#define included 1\nint include;").unwrap(), "");
        assert_eq!(found("#include HEADER"), None);
    }

    #[test]
    fn the_digest_follows_headers_that_include_each_other() {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
        std::fs::create_dir(folder.path().join("sub")).unwrap();
        write("sub/a.h", "#include \"b.h\"\n#include \"../sub/a.h\"");
        let mut digests = HashSet::new();
        let mut is_new = || digests.insert(digest("#include <sub/a.h>", &[folder.path().into()]).unwrap());
        assert!(is_new());
        write("unused.h", "1");
        assert!(!is_new());
        for (name, text) in [("b.h", "1"), ("b.h", "2"), ("sub/b.h", "2"), ("sub/b.h", "3")] {
            write(name, text);
            assert!(is_new(), "{name}: {text}");
        }
    }
}
