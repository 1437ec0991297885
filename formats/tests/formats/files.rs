use std::fs;
use std::io::Write;

use spoc_formats::{Format, invalid, replace};

#[test]
fn any_name_loads_as_a_table_but_few_save_as_one() {
    assert_eq!(
        ["A.NPY", "photo.jpeg", "iris.data", "table"].map(|name| Format::of(name).unwrap()),
        [Format::Npy, Format::Jpeg, Format::Csv, Format::Csv]
    );
    assert!(Format::of("a.json").is_err());
    assert_eq!(["a.tsv", "a.xlsx"].map(|name| Format::to_write(name).ok()), [Some(Format::Csv), None]);
}

#[test]
fn a_file_is_replaced_whole_or_not_at_all() {
    for name in ["short".into(), "n".repeat(255)] {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(name);
        fs::write(&path, "old").unwrap();
        assert!(replace(&path, |file| file.write_all(b"half").and_then(|()| invalid("the disk is full"))).is_err());
        assert_eq!(fs::read_to_string(&path).unwrap(), "old");
        replace(&path, |file| file.write_all(b"new")).unwrap();
        assert_eq!(fs::read_to_string(&path).unwrap(), "new");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}

#[test]
fn a_link_is_kept_and_its_file_is_written() {
    let folder = tempfile::tempdir().unwrap();
    let [link, target, circle] = ["link", "target", "circle"].map(|name| folder.path().join(name));
    std::os::unix::fs::symlink("target", &link).unwrap();
    for text in ["made", "replaced"] {
        replace(&link, |file| file.write_all(text.as_bytes())).unwrap();
        assert!(link.is_symlink() && fs::read_to_string(&target).unwrap() == text);
    }
    std::os::unix::fs::symlink("circle", &circle).unwrap();
    assert_eq!(replace(&circle, |_| Ok(())).unwrap_err().to_string(), "its symbolic links go round in a circle");
}
