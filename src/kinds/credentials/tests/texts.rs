use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};

use super::{Tokens, pem_line, unmarked};
use crate::credentials::replace_in_text;

const RANDOM: &str = "Fake0Fake1Fake2Fake3Fake4Fake5Fake6X";

#[track_caller]
fn check(cases: &[impl AsRef<str>]) {
    let mut wrong = Vec::new();
    for case in cases.iter().map(AsRef::as_ref) {
        let (text, mut tokens) = (unmarked(case), Tokens::default());
        let replaced = replace_in_text(&text, &mut |credential| tokens.token_for(credential));
        assert_eq!(replaced.is_none(), tokens.0.is_empty(), "{case}");
        let found = tokens.put_back(&replaced.unwrap_or(text), "«", "»");
        if found != case {
            wrong.push(format!("wanted {case:?}\n found {found:?}"));
        }
    }
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

#[test]
fn values_in_configuration_files() {
    check(&[
        "replicas: 2\nadminPassword: «fake-one»\nhost: db\n",
        "db:\r\n  password: «two fake words» # rotate\r\n  user: shop",
        "- api_key: \"«fa\\\"ke»\"\n- token: '«it''s-fake»'",
        "login: {user: shop, password: «fake», port: 1}",
        "global:\n  smtp_auth_password: «Three fake words»\n  smtp_auth_secret: «fake»",
        "password: «$fakeFAKE1»\nrouting_key: «0fake1fake2fake3fake»\nrouting_key: orders.created",
        "password: |\n  «fake»\nhost: db",
        "env:\n- name: DB_PASSWORD\n  value: «fake»\n- name: LEVEL\n  value: debug",
        "[db]\npassword = «fake;1» ; note\nsecret_key = \"«fäke»\"",
        "spring.datasource.password=«fa&ke,1»\nspring.datasource.username=shop",
        "<user>shop</user><password>«fake»</password>",
        "<name>db.password</name>\n<value>«fake»</value>",
        r#"<add key="ApiKey" value="«fake»"/><db password="«fake»"/>"#,
        "port 6379\nrequirepass «fake»\n    HTTP_Passwd «fake»\n",
        "$db['password'] = '«fake»'; ['token' => '«fake»']",
        "  # password: «fake»\n  # password: The one to log in with",
        "PASSWORD_2=«123456»",
    ]);
}

#[test]
fn json_at_any_level_of_escaping() {
    let mut case =
        r#"{"password":"«fa\"ke\\»","host":"db","env":[{"name":"API_TOKEN","value":"«fake»"}]}"#.to_owned();
    for _ in 0..3 {
        check(&[&case]);
        case = serde_json::json!({"config": case}).to_string();
    }
    check(&[
        r#"{"values":"a: 1\npassword: «fake»\ndb:\n  token: «fake»\nb: 2"}"#,
        r#"{"password":«123456»}"#,
    ]);
}

#[test]
fn what_lets_a_node_join_with_kubeadm() {
    let key = "0fa1".repeat(16);
    check(&[
        &format!("kubeadm join --token «abcdef.faketoken0123456» --certificate-key «{key}»"),
        &format!("kubeadm join --certificate-key=«{key}» --discovery-token-ca-cert-hash sha256:{key}"),
        &format!("kubeadm join \\\n  --certificate-key \\\n  «{key}» \\\n  --control-plane"),
        &format!("controlPlane:\n  certificateKey: «{key}»"),
        "kubeadm token create «abcdef.0123456789abcdef» --ttl 0",
        "«abcdef.0123456789abcdef»",
        "could not use «abcdef.0123456789abcdef». Giving up",
        "certificateKey: tls.key\nssl_certificate_key: /etc/tls/key\ncertificate-key: server-key",
        "worker.0123456789abcdef.example.com a.worker.0123456789abcdef config.kubernetesclient",
    ]);
}

#[test]
fn commands_headers_and_connection_strings() {
    check(&[
        "export DB_PASS=«fake»; PGPASSWORD='«fa ke»' psql && run --token=«fake» -v",
        "login --password «fake» --user shop --api-key \"«fake»\"",
        r#"args: ["--password", "«fake»", "--verbose"]"#,
        "args:\n- --password\n- «fake»\n- --verbose",
        "kubectl create secret generic s --from-literal=password=«fake»",
        "curl -H 'Authorization: Bearer «fake»' -H \"X-Api-Key: «fake»\" host",
        "Authorization: Basic «ZmFrZTpmYWtl»",
        "Server=db;Password=«fake»;User Id=shop",
        "shop:«fa:k@e»@tcp(db:3306)/shop",
        "cannot use secret: token=«fake» or token=a://b?token=«fake»",
        "refused: password: «fake-123» is too short",
    ]);
}

#[test]
fn urls() {
    check(&[
        "postgres://shop:«fake»@db:5432/shop",
        "redis://:«fa@ke»@cache,amqp://me@example.com:«fa/ke»@queue/a@b",
        "https://x-access-token:«fake»@git.example.com/a.git",
        "https://example.com/hook?a=1&access_token=«fake»&b=2",
        &format!("https://«{RANDOM}»@git.example.com"),
        &format!("https://hooks.{}.com/services/«T0/B0/{RANDOM}»", "slack"),
        "oci://registry:5000/app@sha256:0 ssh://git@example.com:22/a http://[::1]:80/a@b",
        "postgres://shop:$(PASSWORD)@db mysql://shop:${PASSWORD}@db amqp://a:<password>@queue",
    ]);
}

#[test]
fn shapes() {
    let issued = ["ghp ", "github_pat ", "sk_live "].map(|prefix| prefix.replace(' ', "_"));
    let issued = issued.into_iter().chain(["glpat", "xoxb"].map(|prefix| format!("{prefix}-")));
    check(&Vec::from_iter(issued.map(|prefix| format!("use «{prefix}{RANDOM}», not {prefix}short"))));
    let part = BASE64_URL_SAFE_NO_PAD.encode(r#"{"fake":true}"#);
    let login = BASE64_STANDARD.encode("shop:fake");
    let docker = format!(r#"{{"auths":{{"example.com":{{"auth":"«{login}»"}}}}}}"#);
    check(&[
        format!("sent «{part}.{part}.{RANDOM}» and {part}"),
        format!("sent Bearer «{RANDOM}» as a Bearer token"),
        format!("shop:«$6$rounds=5000$salt${RANDOM}»:1\nops:«$2y$10${RANDOM}»\necho $1$2 $5$HOME"),
        format!("«$argon2id$v=19$m=1,t=1,p=1$salt${RANDOM}»"),
        format!("pull «{}»", BASE64_STANDARD.encode(&docker)),
        docker,
    ]);
}

#[test]
fn private_keys_keep_their_first_and_last_lines() {
    let block = |label, body: &str| format!("{}{body}{}", pem_line("BEGIN", label), pem_line("END", label));
    let encoded = |label| BASE64_STANDARD.encode(block(label, RANDOM));
    check(&[
        block("PRIVATE KEY", &format!("\n«{RANDOM}\nAA==»\n")),
        format!("privateKey: |\n  {}\n", block("EC PRIVATE KEY", &format!("\n  «{RANDOM}»\n  "))),
        format!(r#"{{"private_key": "{}\n"}}"#, block("PRIVATE KEY", &format!("\\n«{RANDOM}\\nAA==»\\n"))),
        block("RSA PRIVATE KEY", &format!("\n«Proc-Type: 4,ENCRYPTED\n\n{RANDOM}»\n")),
        format!("{}\n«{RANDOM}»\nwas cut short", pem_line("BEGIN", "PRIVATE KEY")),
        block("PRIVATE KEY", "\n${KEY}\n"),
        block("CERTIFICATE", &format!("\n{RANDOM}\n")),
        format!("a: «{}»\nb: {}", encoded("OPENSSH PRIVATE KEY"), encoded("CERTIFICATE")),
    ]);
}

#[test]
fn a_secret_among_manifests() {
    check(&[
        "data:\n  a: plain\nkind: ConfigMap\n---\ndata:\n  a: «ZmFrZQ==»\nkind: Secret\nmetadata:\n  name: s\n\
         stringData:\n  b: |\n    «one\n    two»\n  c: \"«1»\"\n  d: ${D}\ntype: Opaque\n---\ndata:\n  a: plain",
        "items:\n- data:\n    a: plain\n- kind: Secret\n  data:\n    a: «ZmFrZQ==»\n- data:\n    a: plain",
    ]);
}

#[test]
fn what_points_at_a_credential_stays() {
    check(&[
        "passwordFile: a\nexistingSecret: db\nexistingPassword: db\nsecretKey: password\ntlsSecret: web-tls",
        "automountServiceAccountToken: maybe\nnextToken: abcdef\nbypass: cache\nproxy_pass backend;",
        "ops ALL=(ALL) NOPASSWD: /bin/ls\nNOPASSWD: ALL",
        "password: \"\"\ntoken: true\npassword: 1234\ntoken:\n  path: a\napiKey: null",
        "token: /var/run/token\nprivateKey: tls.key\ntoken: https://example.com/t\nServiceToken: arn:aws:a",
        "password: ${A}\npassword=$(cat a)\npassword: {{ .a }}\npassword: <yours>\npassword=$A\ntoken: ****",
        "password: !secret db\npassword: *shared\ntoken: $__env{A}\npassword: ENC[AES256_GCM,data:a]",
        "token = get_token()\npassword = os.environ['A']\ntoken = args.token\nif token == other",
        r#"read -p "Password: " a; log("token=" + a + "b"); PASSWORD= run"#,
        "checksum/secret: 0fake1fake2fake3fake\netcd --initial-cluster-token one",
        "password = env('A') or ''\na['token'] = b\n{'TOKEN': 'chat.token', \"password\": \"'$A'\"}",
        "login --password-stdin a --no-password db --token --verbose",
    ]);
}

#[test]
fn errors_stay_readable() {
    check(&[
        "cannot get token: connection refused",
        "spec.password: Required value",
        "Release is invalid: [spec.a: Forbidden, spec.password: Required value]",
        "open /etc/passwd: permission denied",
        "secrets \"db-password\": not found",
        "the --token flag is required",
    ]);
}

#[test]
fn arguments_in_powershell() {
    check(&[
        "$secure = ConvertTo-SecureString '«fake»' -AsPlainText -Force",
        "New-LocalUser ops -Password (ConvertTo-SecureString -AsPlainText -String \"«fake»\")",
        "Add-Node -Name 'web' -AdminPassword '«fake»'",
        "Add-Node -Password $secure -Token \"$token\"",
        "ConvertTo-SecureString \"${Password}\" -AsPlainText",
        "Get-Token 'name' | ConvertTo-Json 'text'",
    ]);
}

#[test]
fn tokens_are_kept_and_hide_nothing() {
    let cases = [
        "password: TOKEN\ntoken: «fake»",
        "password=TOKEN token=«fake»",
        "password=«fake»TOKEN«more»",
        "postgres://TOKEN:«fake»@TOKEN/a postgres://TOKEN@db postgres://a:TOKEN@db TOKEN:«fake»@tcp(db)",
        "Authorization: Bearer TOKEN",
    ];
    for prefix in ["secret", "credential"] {
        check(&cases.map(|case| case.replace("TOKEN", &format!("<{prefix}:{}>", "f".repeat(32)))));
    }
}

#[test]
fn a_text_in_which_each_token_uncovers_another_credential_is_replaced_whole() {
    let (text, mut tokens) = ("=,--token ".repeat(100), Tokens::default());
    let replaced = replace_in_text(&text, &mut |credential| tokens.token_for(credential)).unwrap();
    assert_eq!(replace_in_text(&replaced, &mut |_| String::new()), None);
    assert_eq!(tokens.put_back(&replaced, "", ""), text);
}
