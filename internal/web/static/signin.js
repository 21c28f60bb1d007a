// The link that emend prints carries its token in the fragment, which is never sent to a server.
function signInByLink() {
  const field = document.querySelector("[name=token]");
  if (!field || location.hash.length < 2) return;
  field.value = location.hash.slice(1);
  history.replaceState(null, "", location.pathname);
  field.form.submit();
}

addEventListener("hashchange", signInByLink);
signInByLink();
