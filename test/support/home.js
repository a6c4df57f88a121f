import { execa } from "execa";

/** Made-up logins, in the files where each tool keeps them. */
export const CREDENTIALS = {
  ".ssh/id_ed25519": "MADE-UP",
  ".aws/credentials": "[default]\naws_secret_access_key = MADE-UP\n",
  ".netrc": "machine packages.example login me password MADE-UP\n",
  ".git-credentials": "https://me:MADE-UP@git.example\n",
  ".gitconfig":
    '[user]\n  name = Owner\n  email = owner@example.com\n[url "https://MADE-UP@git.example/"]\n  insteadOf = git:\n',
  ".npmrc": "registry=https://packages.example/\n//packages.example/:_authToken=MADE-UP\n",
  ".config/pnpm/rc": "//packages.example/:_authToken=MADE-UP\n",
  ".pypirc": "[pypi]\npassword = MADE-UP\n",
  ".config/pip/pip.conf": "[search]\nindex = https://me:MADE-UP@packages.example/\n",
  ".config/uv/uv.toml": 'publish-url = "https://me:MADE-UP@packages.example/"\n',
  ".local/share/uv/credentials/credentials.toml": "# MADE-UP\n",
  ".condarc": "custom_channels:\n  own: https://packages.example/t/MADE-UP\n",
  ".config/go/env": "GOVCS=https://me:MADE-UP@packages.example:off\n",
  ".cargo/credentials.toml": '[registry]\ntoken = "MADE-UP"\n',
  ".cargo/config.toml": '[env]\nDEPLOY = "MADE-UP"\n',
  ".m2/settings.xml":
    "<settings><servers><server><id>own</id><password>MADE-UP</password></server></servers></settings>",
  ".m2/settings-security.xml": "<settingsSecurity><master>MADE-UP</master></settingsSecurity>",
  ".gradle/gradle.properties": "org.gradle.caching=true\nsonatype=MADE-UP\n",
};

/** A digest of every name, mode, link and byte in a folder. */
export async function contentsOf(folder) {
  const listing = "(find . -printf '%p %m %l\\n'; find . -type f -exec cksum {} +) | sort | cksum";
  return (await execa("sh", ["-c", listing], { cwd: folder })).stdout;
}
