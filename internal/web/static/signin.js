// The link that emend prints carries its token in the fragment, which is never sent to a server.
const form = document.querySelector("form");
const token = location.hash.slice(1);
if (token && form.elements.token && location.pathname === "/signin") {
  history.replaceState(null, "", location.pathname);
  form.elements.token.value = token;
  form.submit();
}
