//! Registering the kernelspec and the JupyterLab extension. The wheel has the same files.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

macro_rules! files {
    ($($path:literal)*) => {
        [$(($path, include_bytes!(concat!("../../install/jupyter/data/share/jupyter/", $path)).as_slice())),*]
    };
}

const KERNELSPEC: &str = "kernels/spoc";
const EXTENSION: &str = "labextensions/spoc-highlighting";
const FILES: [(&str, &[u8]); 6] = files!(
    "kernels/spoc/kernel.json" "kernels/spoc/logo-32x32.png" "kernels/spoc/logo-64x64.png" "kernels/spoc/logo-svg.svg"
    "labextensions/spoc-highlighting/package.json" "labextensions/spoc-highlighting/static/remoteEntry.js"
);

#[derive(clap::Args)]
#[group(multiple = false)]
pub struct Place {
    /// For this user (the default)
    #[arg(long)]
    user: bool,
    /// In the Python environment whose `python3` is first on the PATH
    #[arg(long)]
    sys_prefix: bool,
    /// Under DIR/share/jupyter
    #[arg(long, value_name = "DIR")]
    prefix: Option<PathBuf>,
}

impl Place {
    fn jupyter_folder(&self) -> Result<PathBuf> {
        let prefix = if self.sys_prefix { Some(python_prefix()?) } else { self.prefix.clone() };
        Ok(match (prefix, std::env::var_os("JUPYTER_DATA_DIR")) {
            (Some(prefix), _) => prefix.join("share/jupyter"),
            (None, Some(chosen)) => chosen.into(),
            (None, None) => dirs::data_dir().context("this user has no home directory; use --prefix")?.join("jupyter"),
        })
    }
}

fn python_prefix() -> Result<PathBuf> {
    let asked = Command::new("python3").args(["-c", "import sys; print(sys.prefix, end='')"]).output();
    let answer = asked.context("--sys-prefix needs python3 on the PATH")?;
    ensure!(answer.status.success(), "python3 failed: {}", String::from_utf8_lossy(&answer.stderr));
    Ok(String::from_utf8(answer.stdout)?.into())
}

pub fn install(place: &Place) -> Result<()> {
    let (folder, program) = (place.jupyter_folder()?, std::env::current_exe()?);
    let mut spec: serde_json::Value = serde_json::from_slice(FILES[0].1)?;
    spec["argv"][0] = program.to_str().context("spoc's path is not UTF-8")?.into();
    let spec = format!("{spec:#}\n");
    for (name, bytes) in [(FILES[0].0, spec.as_bytes())].iter().chain(&FILES[1..]) {
        let (path, directory) = (folder.join(name), folder.join(name).with_file_name(""));
        let written = fs::create_dir_all(&directory).and_then(|()| fs::write(path, bytes));
        written.with_context(|| format!("cannot write to {}", directory.display()))?;
    }
    println!("installed the kernelspec `spoc` in {}", folder.join(KERNELSPEC).display());
    Ok(())
}

pub fn uninstall(place: &Place) -> Result<()> {
    let folder = place.jupyter_folder()?;
    let directories = [KERNELSPEC, EXTENSION].map(|own| folder.join(own));
    ensure!(
        directories[0].exists(),
        "there is no kernelspec in {}; give the option that it was installed with",
        directories[0].display()
    );
    for directory in directories.iter().filter(|own| own.exists()) {
        fs::remove_dir_all(directory).with_context(|| format!("cannot remove {}", directory.display()))?;
        println!("removed {}", directory.display());
    }
    Ok(())
}
