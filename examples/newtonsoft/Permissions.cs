// Json.NET 6 asks for permissions that only the .NET Framework has. Here each is granted.
namespace System.Security.Permissions;

enum ReflectionPermissionFlag { MemberAccess, RestrictedMemberAccess }

class ReflectionPermission(Enum flag)
{
    public void Demand() { }
}

class SecurityPermission(Enum flag) : ReflectionPermission(flag);
