// Lets code that was written for Kudu name krpc::RemoteUser as kudu::rpc::RemoteUser.
#pragma once

#include <krpc/remote_user.h>
#include <kudu/rpc/fwd.h>
